package elfsym_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

const splitOff = `objcopy --only-keep-debug full plain.debug; objcopy -S plain; `

var (
	linked   = plainThen(splitOff + `objcopy -R .note.gnu.build-id --add-gnu-debuglink=plain.debug plain`)
	unlinked = plainThen(splitOff)
	mini     = plainThen(splitOff + `objcopy -g plain.debug mini; xz mini; objcopy --add-section .gnu_debugdata=mini.xz plain`).Needs("xz")
)

func move(t *testing.T, from, to string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.Rename(from, to); err != nil {
		t.Fatal(err)
	}
}

// wantStaticNames checks the static functions' offsets against objdump's for the file before it was stripped.
func wantStaticNames(t *testing.T, f *elfsym.File, full string) {
	t.Helper()
	labels, found := objdumpLabels(t, full), lookup(t, f, "hidden")
	for _, fn := range found {
		if offset, err := f.Offset(fn.Address); err != nil || labels[fn.Address] != (label{"hidden", offset}) {
			t.Errorf("hidden is at %v (%v), where objdump has %+v", offset, err, labels[fn.Address])
		}
	}
	if len(found) != 2 {
		t.Errorf("got %+v, want two functions", found)
	}
}

func TestDebugFileIsFound(t *testing.T) {
	// Each place is relative to a scratch folder: BIN stands for the program's folder, and ID for its build id.
	for name, c := range map[string]struct {
		fixture    *testkit.Fixture
		place, via string
	}{
		"link, beside":           {linked, "", ""},
		"link, in .debug":        {linked, ".debug/plain.debug", "beside"},
		"link, in a debug dir":   {linked, "plain.debug", "dir"},
		"link, under its path":   {linked, "BIN/plain.debug", "dir"},
		"link, in a container":   {linked, "usr/lib/debug/BIN/plain.debug", "root"},
		"id, in a debug dir":     {unlinked, ".build-id/I/D.debug", "dir"},
		"id, by the file's name": {unlinked, "plain.debug", "dir"},
		"id, in a container":     {unlinked, "usr/lib/debug/.build-id/I/D.debug", "root"},
		"id, from debuginfod":    {unlinked, "ID/debuginfo", "DEBUGINFOD_CACHE_PATH"},
		"id, in the home cache":  {unlinked, ".cache/debuginfod_client/ID/debuginfo", "HOME"},
	} {
		t.Run(name, func(t *testing.T) {
			path, scratch := c.fixture.Copy(t), t.TempDir()
			dir := filepath.Dir(path)
			var opts []elfsym.Option
			switch c.via {
			case "", "beside":
				scratch = dir
			case "dir":
				opts = append(opts, elfsym.WithDebugDirs(scratch))
			case "root":
				opts = append(opts, elfsym.WithRoot(scratch))
			default:
				t.Setenv(c.via, scratch)
			}
			want := path + ".debug"
			if c.place != "" {
				id := open(t, dir+"/full").BuildID()
				want = filepath.Join(scratch, strings.NewReplacer("BIN", dir, "ID", id, "I/D", id[:2]+"/"+id[2:]).Replace(c.place))
				move(t, path+".debug", want)
			}
			f := open(t, path, opts...)
			wantStaticNames(t, f, dir+"/full")
			if f.Debug() == nil || f.DebugPath() != want {
				t.Errorf("the DWARF is in %q, want %q", f.DebugPath(), want)
			}
		})
	}
}

func TestAbsoluteLinkStaysInTheContainer(t *testing.T) {
	path, root := unlinked.Copy(t), t.TempDir()
	id := open(t, path).BuildID()
	move(t, path+".debug", root+"/store/plain.debug")
	if err := os.Symlink("/store/plain.debug", path+".link"); err != nil {
		t.Fatal(err)
	}
	move(t, path+".link", root+"/usr/lib/debug/.build-id/"+id[:2]+"/"+id[2:]+".debug")
	wantStaticNames(t, open(t, path, elfsym.WithRoot(root)), filepath.Dir(path)+"/full")
}

func TestDebugFileOfAnotherBuildIsIgnored(t *testing.T) {
	path := linked.Copy(t)
	move(t, edited(t, path+".debug", func(data []byte) []byte { return append(data, 0) }), path+".debug")
	_, err := open(t, path).Lookup("hidden")
	wantError(t, err, "plain.debug was ignored", "CRC")

	path = unlinked.Copy(t)
	move(t, clones.Copy(t), path+".debug")
	_, err = open(t, path, elfsym.WithDebugDirs(filepath.Dir(path))).Lookup("hidden")
	wantError(t, err, "build id differs")
}

func TestLibcDebugPackage(t *testing.T) {
	f := open(t, systemFile(t, "libc"))
	id := f.BuildID()
	if !strings.Contains(run(t, "readelf", "-n", f.Path()), "Build ID: "+id+"\n") {
		t.Fatalf("readelf has another build id than %s", id)
	}
	debug := "/usr/lib/debug/.build-id/" + id[:2] + "/" + id[2:] + ".debug"
	testkit.NeedFile(t, debug)
	wantAddresses(t, f, "_int_malloc", readelfAddresses(t, debug, "_int_malloc"))
	if found := lookup(t, f, "malloc"); len(found) != 1 || found[0].Version == "" {
		t.Errorf("malloc, which both tables have, is %+v", found)
	}
}

func TestMiniDebugInfo(t *testing.T) {
	path := mini.Path(t)
	f := open(t, path)
	wantStaticNames(t, f, filepath.Dir(path)+"/full")
	if f.Debug() != nil {
		t.Error("MiniDebugInfo has no DWARF")
	}

	start := f.ELF().Section(".gnu_debugdata").Offset
	_, err := open(t, edited(t, path, func(data []byte) []byte {
		filter := bytes.Index(data[start+12:], []byte{0x21, 1})
		data[start+12+uint64(filter)+2] = 39 // a dictionary of 3 GiB
		return data
	})).Lookup("hidden")
	wantError(t, err, "MiniDebugInfo", "limit of 256 MiB")
}

func TestCompressedSections(t *testing.T) {
	for _, method := range []string{"zlib", "zlib-gnu", "zstd"} {
		t.Run(method, func(t *testing.T) {
			path := plainThen("objcopy --compress-debug-sections=" + method + " plain").Path(t)
			debug := open(t, path).Debug()
			if debug == nil {
				t.Fatal("no DWARF")
			}
			if _, err := debug.DWARF(); err != nil {
				t.Fatal(err)
			}
			bomb := open(t, edited(t, path, func(data []byte) []byte {
				if s := debug.Section(".zdebug_info"); s != nil {
					binary.BigEndian.PutUint64(data[s.Offset+4:], 1<<30)
				} else {
					debug.ByteOrder.PutUint64(data[debug.Section(".debug_info").Offset+8:], 1<<30)
				}
				return data
			}))
			if problems := bomb.DebugProblems(); bomb.Debug() != nil || len(problems) != 1 || !strings.Contains(problems[0], "limit of 64 MiB") {
				t.Errorf("a section that claims 1 GiB gave %q", problems)
			}
		})
	}
	t.Run("symbols", func(t *testing.T) {
		path := plainThen("eu-elfcompress -q -n .symtab -n .strtab plain").Needs("eu-elfcompress").Path(t)
		f := open(t, path)
		if f.ELF().Section(".symtab").Flags&elf.SHF_COMPRESSED == 0 {
			t.Fatal("not compressed")
		}
		wantStaticNames(t, f, filepath.Dir(path)+"/full")
	})
}
