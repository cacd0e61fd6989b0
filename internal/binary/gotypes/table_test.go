package gotypes

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

const shapesSource = "testdata/shapes.go"

func built(goCommand, environment, flags string) *testkit.Fixture {
	recipe := fmt.Sprintf(`GOROOT= GOFLAGS= GO111MODULE=off %s %s build %s -o "$OUT" "$1"`, environment, goCommand, flags)
	return testkit.Script("shapes", recipe, shapesSource).Needs(goCommand)
}

var (
	stripped = testkit.Go(shapesSource, "-ldflags=-s -w")
	builds   = map[string]*testkit.Fixture{
		"current":     stripped,
		"current-pie": testkit.Go(shapesSource, "-buildmode=pie", "-ldflags=-s -w"),
		"1.19":        built("/usr/lib/go-1.19/bin/go", "CGO_ENABLED=0", "-ldflags='-s -w'"),
		"1.19-pie":    built("/usr/lib/go-1.19/bin/go", "CGO_ENABLED=1", "-buildmode=pie -ldflags='-s -w -linkmode=external'").Needs("gcc"),
	}
)

func open(t *testing.T, path string) *elfsym.File {
	t.Helper()
	f, err := elfsym.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = f.Close() })
	return f
}

func TestTypesAreAsReflectSeesThem(t *testing.T) {
	for build, fixture := range builds {
		t.Run(build, func(t *testing.T) {
			table := New(open(t, fixture.Path(t)))
			printed := testkit.Run(t, exec.Command(fixture.Path(t))).OK(t).Stdout
			if strings.Count(printed, "\n") < 10 {
				t.Fatalf("the program described too few types:\n%s", printed)
			}
			for want := range strings.Lines(printed) {
				name, _, _ := strings.Cut(want, " ")
				found, err := table.Named(name)
				if err != nil {
					t.Fatal(err)
				}
				got := fmt.Sprint(found.Name, " ", found.GoKind, " ", found.Size)
				for i := 0; found.GoKind == reflect.Struct && i < len(found.Members); i++ {
					m := found.Members[i]
					got += fmt.Sprintf(" %s:%d:%s", m.Name, m.Offset, m.Type.GoKind)
				}
				if got+"\n" != want {
					t.Errorf("got %s\nwant %s", got, want)
				}
			}
		})
	}
}

func TestWaysToNameAType(t *testing.T) {
	table := New(open(t, stripped.Path(t)))
	for typed, want := range map[string]string{
		"*io/fs.PathError": "*io/fs.PathError", "*fs.PathError": "*io/fs.PathError", "error": "error",
		"any": "interface {}", "[]byte": "[]uint8", "*interface{}": "*interface {}", "int": "int",
		"*fs.PathErorr": "its runtime knows no type *fs.PathErorr; did you mean *fs.PathError",
		"*PathError":    "its runtime knows no type *PathError; did you mean *fs.PathError",
		"*os.PathError": "its runtime knows no type", "": "its runtime knows no type",
	} {
		found, err := table.Named(typed)
		if err != nil && !strings.HasPrefix(err.Error(), want) || err == nil && found.Name != want {
			t.Errorf("%q gave %+v and %v, want %s", typed, found.Type, err, want)
		}
	}
	pointer, _ := table.Named("*main.Node")
	node, _ := table.Named("main.Node")
	if !pointer.Direct || node.Direct || pointer.Elem != node.Type || table.Names(false).ByHash[node.Hash] != "main.Node" {
		t.Errorf("a pointer is %+v, and its target %+v", pointer, node)
	}
	if _, err := (*Table)(nil).Named("int"); !errors.Is(err, ErrNoTypes) {
		t.Errorf("no table gave %v", err)
	}
}

// checkLayout requires what the code that shows values relies on: each part lies inside its whole, at a finite depth.
func checkLayout(t *testing.T, typ *debuginfo.Type, depth int, checked map[*debuginfo.Type]bool) {
	if checked[typ] {
		return
	}
	if depth > maxNesting+2 || typ.Size < 0 || typ.Align < 1 {
		t.Fatalf("%s has size %d and alignment %d at depth %d", typ.Name, typ.Size, typ.Align, depth)
	}
	for _, m := range typ.Members {
		if m.Offset < 0 || m.Offset+m.Type.Size > typ.Size {
			t.Fatalf("%s is outside %s", m.Name, typ.Name)
		}
		checkLayout(t, m.Type, depth+1, checked)
	}
	if typ.Kind == debuginfo.Array {
		checkLayout(t, typ.Elem, depth+1, checked)
	}
	checked[typ] = true
}

func TestDamagedTypesAreOpaque(t *testing.T) {
	original, listed := load(open(t, stripped.Path(t)))
	var descriptors []uint64
	for _, all := range newIndex(original, listed).byName {
		descriptors = append(descriptors, all[0].at)
	}
	slices.Sort(descriptors)
	random, opaque := rand.New(rand.NewPCG(1, 2)), 0
	anyDescriptor := func() uint64 { return descriptors[random.IntN(len(descriptors))] }
	for range 30 {
		damaged := *original
		damaged.data = slices.Clone(original.data)
		for range 300 {
			word := damaged.bytes(anyDescriptor()+8*random.Uint64N(16), 8)
			if word != nil {
				damaged.order.PutUint64(word, []uint64{0, 1<<64 - 1, random.Uint64(), anyDescriptor()}[random.IntN(4)])
			}
		}
		x := newIndex(&damaged, listed)
		table := &Table{index: func() *index { return x }, found: map[string][]descriptor{}}
		checked := map[*debuginfo.Type]bool{}
		_, _ = table.Named("*io/fs.PathError")
		for _, all := range x.byName {
			typ := table.describe(all[0]).Type
			checkLayout(t, typ, 0, checked)
			if typ.Kind == debuginfo.Opaque {
				opaque++
			}
		}
	}
	if opaque == 0 {
		t.Error("no damage was noticed")
	}
}
