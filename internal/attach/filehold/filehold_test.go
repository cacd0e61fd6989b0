package filehold

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func newFile(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "app")
	if err := os.WriteFile(path, []byte("old"), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func hold(t *testing.T, path string) *Hold {
	t.Helper()
	h, err := Take(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Release)
	if h.Unleased != nil {
		t.Skip("no leases here:", h.Unleased)
	}
	return h
}

func setTime(t *testing.T, path string) {
	t.Helper()
	later := time.Now().Add(time.Hour)
	if err := os.Chtimes(path, later, later); err != nil {
		t.Fatal(err)
	}
}

// touch does what the program of that name does.
func touch(t *testing.T, path string) {
	t.Helper()
	if _, err := unix.Open(path, unix.O_WRONLY|unix.O_NONBLOCK, 0); !errors.Is(err, unix.EAGAIN) {
		t.Fatal("the lease did not turn a writer away:", err)
	}
	setTime(t, path)
}

func TestTouchEndsNoHoldButAWriterEndsAll(t *testing.T) {
	for _, holders := range []int{1, 3} {
		path := newFile(t)
		var holds []*Hold
		for range holders {
			holds = append(holds, hold(t, path))
		}
		verdicts := make(chan bool)

		touch(t, path)
		for _, h := range holds {
			go func() { verdicts <- h.Overwritten() }()
		}
		for range holds {
			if <-verdicts {
				t.Errorf("touch ended one of %d holds", holders)
			}
		}
		for _, h := range holds {
			if Broken(h.File()) {
				t.Errorf("one of %d leases was not renewed", holders)
			}
		}

		written := make(chan error)
		go func() { written <- os.WriteFile(path, []byte("new"), 0) }()
		for _, h := range holds {
			if Await(context.Background(), []*Hold{h}) != h {
				t.Error("the writer was not noticed")
			}
			if !h.KeptWriterOut() {
				t.Error("the writer was not known to be waiting")
			}
		}
		if contents, _ := os.ReadFile(path); string(contents) != "old" {
			t.Errorf("the writer did not wait: the file has %q", contents)
		}
		for _, h := range holds {
			h.Release()
		}
		if err := <-written; err != nil {
			t.Error(err)
		}
	}
}

func TestNeglectedHoldEndsWithItsLease(t *testing.T) {
	path := newFile(t)
	h := hold(t, path)
	touch(t, path)
	h.intactAt = h.intactAt.Add(-2 * MaxNeglect)
	if !h.Overwritten() {
		t.Error("the hold went on, though another process may have acted on the lease")
	}
}

func TestFileOpenForWritingIsRefused(t *testing.T) {
	path := newFile(t)
	hold(t, path).Release()
	writer, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer writer.Close()
	if _, err := Take(path); !errors.Is(err, ErrBeingWritten) {
		t.Error(err)
	}
}

func TestWithoutALeaseTheContentsDecide(t *testing.T) {
	path := newFile(t)
	h := hold(t, path)
	err := h.setLease(unix.F_UNLCK)
	if err != nil {
		t.Fatal(err)
	}
	h.Unleased = unix.EINVAL
	h.checked = h.Info
	if h.checksum, err = h.readChecksum(); err != nil {
		t.Fatal(err)
	}
	setTime(t, path)
	if h.Overwritten() {
		t.Error("a new time was taken for new contents")
	}
	if err := os.WriteFile(path, []byte("new"), 0); err != nil {
		t.Fatal(err)
	}
	if !h.Overwritten() {
		t.Error("new contents of the same size were missed")
	}
}

// On overlayfs, Linux 5.10 warns at each read from an open file that has had a lease.
func TestHoldLeavesTheCallersOpenFileAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path, []byte("code"), 0o700); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	hold, err := TakeOpen(file, path)
	if err != nil {
		t.Fatal(err)
	}
	defer hold.Release()
	if flags, _ := unix.FcntlInt(file.Fd(), unix.F_GETFL, 0); flags&unix.O_ASYNC != 0 {
		t.Errorf("the open file has the flags %#x", flags)
	}
}
