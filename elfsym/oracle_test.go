package elfsym_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func open(t testing.TB, path string, opts ...elfsym.Option) *elfsym.File {
	t.Helper()
	f, err := elfsym.Open(path, opts...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	return f
}

func lookup(t testing.TB, f *elfsym.File, pattern string) []elfsym.Symbol {
	t.Helper()
	found, err := f.Lookup(pattern)
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func systemFile(t testing.TB, name string) string {
	t.Helper()
	path, err := elfsym.Find(name)
	if err != nil {
		path = name
	}
	testkit.NeedFile(t, path)
	return path
}

func run(t testing.TB, tool string, args ...string) string {
	t.Helper()
	cmd := exec.Command(testkit.NeedTool(t, tool), args...)
	cmd.Env = append(cmd.Environ(), "LC_ALL=C", "DEBUGINFOD_URLS=")
	return testkit.Run(t, cmd).OK(t).Stdout
}

func hex(t testing.TB, text string) uint64 {
	t.Helper()
	n, err := strconv.ParseUint(strings.TrimPrefix(text, "0x"), 16, 64)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func wantError(t testing.TB, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}

var objdumpLabel = regexp.MustCompile(`(?m)^([0-9a-f]+) <(.+)> \(File Offset: (0x[0-9a-f]+)\):$`)

type label struct {
	name   string
	offset elfsym.Offset
}

// objdumpLabels returns the places that objdump -dF names.
func objdumpLabels(t testing.TB, path string) map[elfsym.Address]label {
	t.Helper()
	testkit.NeedDisassembler(t, path)
	labels := map[elfsym.Address]label{}
	for _, m := range objdumpLabel.FindAllStringSubmatch(run(t, "sh", "-c", `objdump -dFz --no-show-raw-insn "$0" | grep '^0'`, path), -1) {
		labels[elfsym.Address(hex(t, m[1]))] = label{m[2], elfsym.Offset(hex(t, m[3]))}
	}
	return labels
}

type tableRow struct {
	value, size uint64
	kind, name  string
	localEntry  bool
	weak        bool
}

// readelfFunctions returns the defined functions in readelf -sW, whose names carry their versions.
func readelfFunctions(t testing.TB, path string) []tableRow {
	t.Helper()
	var rows []tableRow
	for line := range strings.Lines(run(t, "readelf", "-sW", "--debug-dump=no-follow-links", path)) {
		fields := strings.Fields(strings.Replace(line, "[<localentry>: 8]", "", 1))
		if len(fields) < 8 || fields[3] != "FUNC" && fields[3] != "IFUNC" || fields[6] == "UND" {
			continue
		}
		size, _ := strconv.ParseUint(fields[2], 0, 64)
		rows = append(rows, tableRow{
			value: hex(t, fields[1]), size: size, kind: fields[3], name: fields[len(fields)-1],
			localEntry: strings.Contains(line, "<localentry>: 8"), weak: fields[4] == "WEAK",
		})
	}
	return rows
}

// readelfAddresses returns the values of the functions whose whole names match.
func readelfAddresses(t testing.TB, path, expression string) []elfsym.Address {
	t.Helper()
	match := regexp.MustCompile("^(" + expression + ")$")
	var found []elfsym.Address
	for _, row := range readelfFunctions(t, path) {
		if match.MatchString(row.name) {
			found = append(found, elfsym.Address(row.value))
		}
	}
	if found == nil {
		t.Fatalf("readelf shows no %s in %s", expression, path)
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func wantAddresses(t testing.TB, f *elfsym.File, pattern string, want []elfsym.Address) {
	t.Helper()
	found, err := f.Lookup(pattern)
	var got []elfsym.Address
	for _, s := range found {
		got = append(got, s.Address)
	}
	slices.Sort(got)
	if got = slices.Compact(got); !slices.Equal(got, want) {
		t.Errorf("%s is at %v (%v), want %v", pattern, got, err, want)
	}
}

func edited(t testing.TB, path string, edit func([]byte) []byte) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return written(t, edit(data))
}

func written(t testing.TB, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, data, 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// withoutSectionHeaders does to a 64-bit file what sstrip does.
func withoutSectionHeaders(data []byte) []byte {
	clear(data[0x28:0x30]) // e_shoff
	clear(data[0x3c:0x40]) // e_shnum, e_shstrndx
	return data
}
