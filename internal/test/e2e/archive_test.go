package e2e

import (
	"archive/zip"
	"bytes"
	"hash/crc32"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var archiveLoader = testkit.Script("loader", `$CC -g -O1 -o "$OUT" "$1"
	library() { $CC -g -O2 -fno-optimize-sibling-calls -shared -fPIC -nostdlib -Wl,-Bsymbolic,-e,entry -DNAME=$1 -DBASE=$2 -o "$DIR/$1.so" "$3"; }
	library one 100 "$2"; library two 200 "$2"`, "testdata/archive/loader.c", "testdata/archive/library.c")

// loaderAndArchive packs two libraries as zipalign -p would, and then two copies that no loader could map.
func loaderAndArchive(t *testing.T) (loader, archive string) {
	t.Helper()
	const localHeaderSize, alignment = 30, 64 << 10
	loader = archiveLoader.Copy(t)
	var packed bytes.Buffer
	w := zip.NewWriter(&packed)
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"lib/one.so", "lib/two.so", "unaligned/one.so", "compressed/one.so"} {
		library, err := os.ReadFile(filepath.Join(filepath.Dir(loader), filepath.Base(name)))
		check(err)
		size, create := uint64(len(library)), w.CreateRaw
		header := &zip.FileHeader{Name: name, CRC32: crc32.ChecksumIEEE(library), CompressedSize64: size, UncompressedSize64: size}
		switch filepath.Dir(name) {
		case "lib":
			header.Extra = make([]byte, -(packed.Len()+localHeaderSize+len(name))&(alignment-1))
		case "compressed":
			header.Method, create = zip.Deflate, w.CreateHeader
		}
		member, err := create(header)
		check(err)
		_, err = member.Write(library)
		check(err)
		check(w.Flush())
	}
	check(w.Close())
	archive = filepath.Join(filepath.Dir(loader), "app.apk")
	check(os.WriteFile(archive, packed.Bytes(), 0o600))
	return loader, archive
}

func TestArchiveMembersThatCannotBeMappedAreRefused(t *testing.T) {
	loader, archive := loaderAndArchive(t)
	for path, want := range map[string]string{
		archive:                         "name a library inside it",
		archive + "!/compressed/one.so": "is compressed in the archive",
		archive + "!/unaligned/one.so":  "not on a page boundary",
		archive + "!/lib/onne.so":       "did you mean lib/one.so",
		loader + "!/lib/one.so":         "not a whole zip archive",
	} {
		if result := testkit.Uprobe(t, "offset", path, "leaf_one"); result.Status == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("want %q: %v", want, result)
		}
	}
}

func TestLiveLibrariesInAnArchive(t *testing.T) {
	testkit.OnKernels(t, "5.10", "arm64")
	testkit.NeedTracing(t)
	loader, archive := loaderAndArchive(t)
	one, two := archive+"!/lib/one.so", archive+"!/lib/two.so"
	check := func(t *testing.T, traced, printed string) {
		t.Helper()
		got, want := testkit.JSONLines[shownCall](t, traced), testkit.JSONLines[shownCall](t, printed)
		checkCalls(t, "leaf", got, want)
		for i, stack := range testkit.JSONLines[shownStack](t, traced) {
			name := strings.TrimPrefix(want[i].Func, "leaf_")
			var frames []string
			for _, frame := range stack.Frames[:min(4, len(stack.Frames))] {
				frames = append(frames, frame.Func+" "+frame.Path)
			}
			in := " " + archive + "!/lib/" + name + ".so"
			if want := []string{"leaf_" + name + in, "middle_" + name + in, "entry" + in, "main " + loader}; !slices.Equal(frames, want) {
				t.Errorf("the stack starts with %q, want %q", frames, want)
			}
		}
	}
	t.Run("command", func(t *testing.T) {
		out := filepath.Join(testkit.TempDir(t), "out")
		result := testkit.Uprobe(t, "trace", one+":leaf_one", two+":leaf_two", "--return", "--stack", "--json", "-o", out, "--", loader, archive).OK(t)
		traced, err := os.ReadFile(out)
		if err != nil {
			t.Fatal(err)
		}
		check(t, string(traced), result.Stdout)
	})
	t.Run("process", func(t *testing.T) {
		program := testkit.StartCommand(t, exec.Command(loader, archive, "wait"))
		program.WaitStderr("loaded")
		tracer := testkit.Start(t, "trace", one+":leaf_one", "two.so:leaf_two", "--return", "--stack", "--json", "-p", strconv.Itoa(program.Pid))
		tracer.WaitStderr("Tracing")
		program.Signal(syscall.SIGUSR1)
		printed := program.Wait().OK(t).Stdout
		check(t, tracer.Wait().OK(t).Stdout, printed)
	})
}
