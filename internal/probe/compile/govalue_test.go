package compile

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/binary/gotypes"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

const goValuesSource = "../../test/e2e/testdata/values/gorich/main.go"

var (
	goValues         = testkit.Go(goValuesSource)
	strippedGoValues = testkit.Go(goValuesSource, "-ldflags=-s -w")
)

func goEntryOf(t *testing.T, path, name string) Where {
	t.Helper()
	w := entryOf(t, path, name)
	w.GoTypes = gotypes.New(w.File)
	return w
}

func TestMistakesAboutGoValues(t *testing.T) {
	for _, c := range []struct{ function, filter, want string }{
		{"fn_any", "v.(*main.Qota).Limit > 1", "knows no type *main.Qota; did you mean *main.Quota"},
		{"fn_any", "v.(error) != nil", "error is an interface, so it is never the dynamic type of v"},
		{"fn_any", "shown.(int) > 1", "shown is string, not an interface"},
		{"fn_wait", "state > 2s", "state is main.State, and only duration or a time.Duration can be compared with 2s"},
		{"fn_wait", "state == Runningg", "main.State has no constant Runningg; did you mean Running"},
	} {
		_, err := Args(goEntryOf(t, goValues.Path(t), "main."+c.function), Request{Filter: c.filter})
		if !errors.As(err, new(*NameError)) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %v, want %s", c.filter, err, c.want)
		}
	}
}

func TestOnlyAnErrorsTextCostsItsReads(t *testing.T) {
	w := goEntryOf(t, goValues.Path(t), "main.fn_fail")
	for filter, most := range map[string]int{"err != nil": 1, `err == "*fs.PathError"`: 3, `err == "EOF"`: 40} {
		c := mustCompile(t, Args, w, Request{Filter: filter})
		if len(c.Reads) > most || c.Memory != nil {
			t.Errorf("%s makes %d reads, and has the witnesses %v", filter, len(c.Reads), c.Memory)
		}
	}
}

func TestDamagedGoTypesGiveErrorsOrMarks(t *testing.T) {
	path := goValues.Copy(t)
	w := goEntryOf(t, path, "main.fn_fail")
	original, err := os.ReadFile(path)
	data, found := w.File.GoTypes()
	if err != nil || !found {
		t.Fatal(err, found)
	}
	section := w.File.ELF().Section(".rodata")
	start := section.Offset + uint64(data.Start) - section.Addr
	random, refused := rand.New(rand.NewPCG(1, 2)), 0
	for round := range 20 {
		damaged := slices.Clone(original)
		for range 1000 * (round + 1) {
			damaged[start+random.Uint64N(uint64(data.End-data.Start))] = byte(random.Uint32())
		}
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		w.GoTypes = gotypes.New(w.File)
		mustCompile(t, Args, w, Request{Auto: true, Filter: `err ~ "*x*"`})
		for _, arg := range []string{"err.(*net.OpError)", "arg1.(*main.Job)", "arg1.(time.Time)", "arg1.(any)"} {
			request := Request{Args: []string{arg}}
			if _, err := Args(w, request); err != nil {
				refused++
			} else {
				mustCompile(t, Args, w, request)
			}
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestUnknownGoResultAsksForTypes(t *testing.T) {
	_, err := Results(goEntryOf(t, strippedGoValues.Path(t), "main.fn_fail"), Request{Filter: "ret2 != nil"})
	if err == nil || !strings.Contains(err.Error(), "give --ret every result's type") {
		t.Error(err)
	}
}
