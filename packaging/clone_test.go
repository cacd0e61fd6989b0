package packaging

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// run returns the trimmed output of a command that must succeed.
func run(t *testing.T, dir string, args ...string) string {
	t.Helper()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return strings.TrimSpace(string(out))
}

func checkout(t *testing.T) string {
	t.Helper()
	dir, err := filepath.Abs("..")
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// clone commits the checkout as it now stands to a new repository, and clones that by URL.
func clone(t *testing.T) (dir, commit string) {
	t.Helper()
	testkit.NeedTool(t, "git")
	testkit.NeedTool(t, "make")
	for name, value := range map[string]string{
		"GIT_CONFIG_GLOBAL": os.DevNull,
		"MAKEFLAGS":         "",          // of the make that runs the tests
		"GOFLAGS":           "-trimpath", // lets every clone share one build cache
	} {
		t.Setenv(name, value)
	}
	origin, dir := t.TempDir(), filepath.Join(testkit.TempDir(t), "a clone")
	run(t, origin, "git", "init", "-q", "--bare")
	for _, args := range [][]string{{"add", "-A"}, {"commit", "-qm", "Snapshot"}} {
		git := []string{"git", "--git-dir", origin, "--work-tree", ".", "-c", "user.name=test", "-c", "user.email=test@localhost"}
		run(t, checkout(t), append(git, args...)...)
	}
	run(t, origin, "git", "clone", "-q", "file://"+origin, dir)
	return dir, run(t, dir, "git", "rev-parse", "HEAD")
}

func wantCommit(t *testing.T, uprobe, commit string) {
	t.Helper()
	if got := run(t, "/", uprobe, "version"); !strings.Contains(got, "\ncommit "+commit+"\n") {
		t.Errorf("want commit %s, got:\n%s", commit, got)
	}
}

func TestGoInstallFromAClone(t *testing.T) {
	dir, commit := clone(t)
	bin := testkit.TempDir(t)
	run(t, dir, "env", "-u", "CGO_ENABLED", "GOBIN="+bin, "go", "install", "./cmd/uprobe")
	uprobe := filepath.Join(bin, "uprobe")
	wantCommit(t, uprobe, commit)
	wantMainJob(t, uprobe)
}

// wantMainJob runs the demo, which fails unless the probe fires, with an installed binary and outside any checkout.
func wantMainJob(t *testing.T, uprobe string) {
	t.Helper()
	t.Run("main job", func(t *testing.T) {
		testkit.NeedHostTracing(t)
		run(t, t.TempDir(), filepath.Join(checkout(t), "scripts/demo"), uprobe)
	})
}

func TestMakeInstall(t *testing.T) {
	dir, commit := clone(t)
	unit := "[Service]\nExecStart=/usr/bin/uprobe serve\n"
	if _, err := os.Stat(filepath.Join(dir, "packaging/uprobe.service")); err != nil {
		write(t, filepath.Join(dir, "packaging/uprobe.service"), unit)
		commit += ", with uncommitted changes"
	}
	stage := filepath.Join(t.TempDir(), "a stage")
	run(t, dir, "make", "install", "PREFIX=/opt/u", "DESTDIR="+stage)
	prefix := filepath.Join(stage, "opt/u")
	wantCommit(t, filepath.Join(prefix, "bin/uprobe"), commit)
	for file, want := range map[string]string{
		"lib/systemd/system/uprobe.service":           "ExecStart=/opt/u/bin/uprobe serve",
		"share/doc/uprobe/LICENSE":                    "MIT License",
		"share/fish/vendor_completions.d/uprobe.fish": "complete -c uprobe",
		"share/man/man1/uprobe-version.1":             ".SH EXAMPLES",
		"share/zsh/site-functions/_uprobe":            "#compdef uprobe",
	} {
		if !strings.Contains(read(t, prefix, file), want) {
			t.Errorf("%s lacks %q", file, want)
		}
	}
	if got := run(t, prefix, "bash", "-ec", ". share/bash-completion/completions/uprobe; complete -p uprobe"); !strings.Contains(got, "-F ") {
		t.Errorf("bash has no completion function: %s", got)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestMakeDemoWithThePathThatSudoGives(t *testing.T) {
	testkit.NeedHostTracing(t)
	dir, _ := clone(t)
	goEnv := func(name string) string { return run(t, dir, "go", "env", name) }
	// One of the places where Go is looked for, in case this machine's is in none.
	home := t.TempDir()
	run(t, home, "mkdir", "sdk")
	run(t, home, "ln", "-s", goEnv("GOROOT"), "sdk/go")
	out := run(t, dir, "env", "PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME="+home, "SUDO_USER=", "SUDO_UID=",
		"GOCACHE="+goEnv("GOCACHE"), "GOMODCACHE="+goEnv("GOMODCACHE"), "make", "demo")
	if !strings.Contains(out, "$ uprobe rm ") {
		t.Errorf("the demo stopped early:\n%s", out)
	}
}
