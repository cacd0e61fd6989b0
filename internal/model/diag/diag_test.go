package diag

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"testing"
)

func TestLines(t *testing.T) {
	var list List
	list.Add(Notef("%d sites.", 2), Warningf("it may crash.").WithHint("Build with -g."))
	list.Add(Notef("2 sites."), Warningf("2 sites."))
	want := []string{"2 sites.", "Warning: it may crash. Build with -g.", "Warning: 2 sites."}
	if got := list.Lines(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestCause(t *testing.T) {
	if cause := Warningf("no lease (%w).", fs.ErrPermission).Cause; !errors.Is(cause, fs.ErrPermission) {
		t.Errorf("the cause of one error is %v", cause)
	}
	if cause := Notef("%w and %w", fs.ErrClosed, fs.ErrExist).Cause; !errors.Is(cause, fs.ErrExist) {
		t.Errorf("the cause of two errors is %v", cause)
	}
	if cause := Notef("plain").Cause; cause != nil {
		t.Errorf("the cause of no error is %v", cause)
	}
}

func TestHint(t *testing.T) {
	advised := Hintf(fs.ErrPermission, "use %s", "sudo")
	wrapped := fmt.Errorf("cannot read: %w", advised)
	if got, want := wrapped.Error(), "cannot read: permission denied; use sudo"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if !errors.Is(wrapped, fs.ErrPermission) {
		t.Error("the cause cannot be matched")
	}
	if got := HintOf(wrapped); got != "use sudo" {
		t.Errorf("the hint is %q", got)
	}
	if got := WithoutHint(advised).Error(); got != "permission denied" {
		t.Errorf("without its hint it is %q", got)
	}
	if err := Hintf(nil, "use sudo"); err != nil {
		t.Errorf("advice on no error is %v", err)
	}
}
