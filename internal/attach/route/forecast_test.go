package route

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/attach/launch"
	"github.com/uprobe/uprobe/internal/linux/host"
	"github.com/uprobe/uprobe/internal/linux/procs"
	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

var starters = testkit.Script("quiet", `
	$CC "$1" -shared -fPIC -nostdlib -o "$DIR/libbare.so"
	$CC "$1" -L"$DIR" -Wl,--no-as-needed,-rpath,'$ORIGIN' -lbare -o "$OUT"
	$CC "$1" -DSTARTS='argv[1]' -o "$DIR/starter"
	cp "$DIR/starter" "$DIR/dash"
	$CC "$1" -DSTARTS='"./setuid --now"' -o "$DIR/fixed"
	$CC "$1" -DSTARTS='argv[1]' -DSETEUID -o "$DIR/dropper"`, "testdata/starter.c")

func enterStarters(t *testing.T) {
	t.Helper()
	t.Chdir(filepath.Dir(starters.Copy(t)))
	for name, file := range map[string]struct {
		text string
		mode os.FileMode
	}{
		"setuid":     {"x", 0o755 | os.ModeSetuid},
		"run only":   {"x", 0o711},
		"private":    {"x", 0o700},
		"inner":      {"#!/bin/sh\nexec ./setuid\n", 0o755},
		"outer":      {"#!/bin/sh\nif true; then ./inner; fi\n", 0o755},
		"circular":   {"#!/bin/sh\n./circular\n", 0o755},
		"plain-text": {"x=$(./setuid)\n", 0o644},
	} {
		if err := os.WriteFile(name, []byte(file.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := os.Chmod(name, file.mode); err != nil {
			t.Fatal(err)
		}
	}
}

func TestForecastOfACommand(t *testing.T) {
	enterStarters(t)
	for name, c := range map[string]struct {
		command []string
		uid     int
		starts  bool
		sign    string
	}{
		"a program that starts none":        {command: []string{"./quiet", "./setuid"}},
		"one that starts an ordinary one":   {command: []string{"./starter", "./private"}, starts: true},
		"a set-id command":                  {command: []string{"./setuid"}, sign: "set-id"},
		"an unreadable operand":             {command: []string{"./starter", "./run only"}, starts: true, sign: "may not read"},
		"a word of a shell command":         {command: []string{"./starter", "true;./setuid|cat"}, starts: true, sign: "set-id"},
		"a script within a script":          {command: []string{"./outer"}, starts: true, sign: "set-id"},
		"a script that names itself":        {command: []string{"./circular"}, starts: true},
		"a script without #!":               {command: []string{"./dash", "plain-text"}, starts: true, sign: "set-id"},
		"the same text as data":             {command: []string{"./starter", "plain-text"}, starts: true},
		"a path in the program":             {command: []string{"./fixed"}, starts: true, sign: "set-id"},
		"seteuid as root":                   {command: []string{"./dropper"}, starts: true, sign: "can change"},
		"seteuid as a user, which cannot":   {command: []string{"./dropper"}, uid: 1000, starts: true},
		"seteuid in an interpreter's input": {command: []string{"./starter", "os.seteuid(1)"}, starts: true, sign: "mentions os.seteuid"},
	} {
		request := Request{Scope: model.Scope{Command: c.command}, User: &launch.User{UID: c.uid}, Host: host.Cautious()}
		got := request.forecastEscapes()
		if got.startsPrograms != c.starts {
			t.Errorf("%s: startsPrograms is %v", name, got.startsPrograms)
		}
		if (got.escape == "") != (c.sign == "") || !strings.Contains(got.escape, c.sign) {
			t.Errorf("%s: the sign is %q, want %q", name, got.escape, c.sign)
		}
	}
}

func TestDifferingIDsAreASign(t *testing.T) {
	for _, ids := range []procs.IDs{{EffectiveUser: 1}, {RealGroup: 1}} {
		if sign := (&starter{ids: ids}).signOfEscape(); sign == "" {
			t.Errorf("%+v gave none", ids)
		}
	}
}
