package export

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/modeltest"
)

// columns reads the export and returns the named columns, a line a row.
func (s *script) columns(t *testing.T, names ...string) string {
	t.Helper()
	content, _ := s.export(t, CSV)
	rows, err := csv.NewReader(strings.NewReader(content)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	var b strings.Builder
	for _, row := range rows[1:] {
		var cells []string
		for _, name := range names {
			cells = append(cells, row[slices.Index(rows[0], name)])
		}
		b.WriteString(strings.Join(cells, "|") + "\n")
	}
	return b.String()
}

func TestCSVHasARowForEachEvent(t *testing.T) {
	got := nested().columns(t, "type", "time_ns", "tid", "func", "args.n", "ret", "duration_ns", "self_ns", "depth", "count", "note")
	wantText(t, got, `call|1100000|100|ns::inner|2|-20|200000|200000|1||
call|1150000|101|ns::inner|3|30|400000|400000|0||
call|1000000|100|outer|1|10|1000000|800000|0||
unfinished|3000000|100|outer|4||||0||events_lost
lost|4000000||||||||7|
note|4000000|||||||||`+damageNote+"\n")
}

func TestCSVCellsStayText(t *testing.T) {
	wantText(t, hostileRun().columns(t, "args.s"), `'=1+1
'+cmd|' /C calc'!A0
'-2+3
'@SUM(1)
'\t=1
a\x3b=1+1
'007
'1/2
'TRUE
'mar1
a,"b"
</script>`, "\nhéllo\n")
	content, _ := hostileRun().export(t, CSV)
	for _, comma := range ",;" {
		r := csv.NewReader(strings.NewReader(content))
		r.Comma, r.LazyQuotes, r.FieldsPerRecord = comma, true, -1
		rows, err := r.ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		for _, cell := range slices.Concat(rows...) {
			cell = strings.TrimSpace(cell)
			if cell != "" && strings.Contains("=+-@", cell[:1]) {
				t.Errorf("split at %q, %q is a formula", comma, cell)
			}
		}
	}
}

func TestCSVNumbersAreNeverRounded(t *testing.T) {
	s := &script{table: modeltest.Points("f")}
	s.add(probe{N: -999_999_999_999_999})
	s.add(probe{N: 1<<53 + 1})
	wantEqual(t, s.columns(t, "args.n"), "-999999999999999\n'9007199254740993\n")
}

func TestCSVSharesAColumnAmongManyNames(t *testing.T) {
	s := &script{table: modeltest.Points(make([]string, 100)...)}
	for i := range s.table.Probes {
		s.table.Probes[i].Values[0].Name = fmt.Sprint("n", i)
	}
	s.add(probe{Probe: 1, N: 5, S: "x"})
	s.add(probe{Probe: 99, N: 6, S: "y"})
	wantEqual(t, s.columns(t, "args.n1", "args.s", "more_args"), "5|x|\n|y|n99=6\n")
}
