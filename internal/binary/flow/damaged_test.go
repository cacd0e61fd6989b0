package flow

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

// Whatever the bytes, nothing panics, and every point offered lies in the code and is not a refused instruction.
func TestDamagedFiles(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	path := filepath.Join(t.TempDir(), "damaged")
	for _, fixture := range []*testkit.Fixture{shapes, shapeBuilds["stripped"], shapesARM64} {
		sound, err := os.ReadFile(fixture.Path(t))
		if err != nil {
			t.Fatal(err)
		}
		headers := open(t, fixture.Path(t)).file.ELF()
		for range 150 {
			data := append([]byte(nil), sound...)
			for _, name := range []string{".text", ".rodata", ".eh_frame", ".eh_frame_hdr", ".dynsym", ".rela.plt", ".symtab"} {
				if s := headers.Section(name); s != nil && s.Size > 0 {
					for range random.IntN(int(s.Size)/50 + 2) {
						data[s.Offset+random.Uint64N(s.Size)] = byte(random.Uint32())
					}
				}
			}
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
			askEverything(t, path)
		}
	}
}

func askEverything(t *testing.T, path string) {
	t.Helper()
	file, err := elfsym.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	p, err := New(file)
	if err != nil {
		t.Fatal(err)
	}
	Unwinds(file)
	for _, fn := range p.symbols() {
		var points []Point
		if point, err := p.Entry(fn, Needs{Cheap: true}); err == nil {
			points = append(points, point)
		}
		exits, _ := p.Exits(fn)
		for _, exit := range exits {
			points = append(points, exit.Point)
		}
		for _, point := range points {
			at := uint64(point.Address)
			if _, err := file.Segment(point.Address); err != nil || p.decoder.Inspect(p.image.bytes(at, 15), at).Refusal != "" {
				t.Fatalf("%s is offered: %v", p.quote(at), err)
			}
		}
		_ = p.Check(fn.Address + 4)
		_, _, _ = p.Implementations(fn)
		p.MayUnwind(fn)
		p.ForbidsReturnProbe(fn)
		p.Recursive(fn)
	}
}
