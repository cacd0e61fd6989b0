package packaging

import (
	"debug/buildinfo"
	"debug/elf"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// The most bytes that the binaries may have. They are just above those of amd64, the larger.
const (
	fullLimit  = 17_500_000
	smallLimit = 12_000_000
)

func TestDist(t *testing.T) {
	testkit.NeedArch(t, "amd64", "arm64")
	testkit.NeedTool(t, "dpkg-deb")
	dir, commit := clone(t)
	run(t, dir, "git", "tag", "v1.2.3")
	run(t, dir, "make", "dist", "ARCHES="+runtime.GOARCH)
	dist, name := filepath.Join(dir, "dist"), "uprobe-1.2.3-linux-"+runtime.GOARCH
	if checked := run(t, dist, "sha256sum", "-c", "SHA256SUMS"); len(strings.Split(checked, "\n")) != 3 {
		t.Errorf("want checksums of two tarballs and a .deb, got:\n%s", checked)
	}

	t.Run("tarball", func(t *testing.T) {
		unpacked := t.TempDir()
		run(t, dist, "tar", "-C", unpacked, "-xf", name+".tar.gz")
		uprobe := filepath.Join(unpacked, name, "bin/uprobe")
		wantCommit(t, uprobe, commit)
		wantSmallAndStatic(t, uprobe, fullLimit)
		wantNotices(t, uprobe, read(t, unpacked, name, "share/doc/uprobe/NOTICES"))
	})

	t.Run("small tarball", func(t *testing.T) {
		unpacked, name := testkit.TempDir(t), "uprobe-small-1.2.3-linux-"+runtime.GOARCH
		run(t, dist, "tar", "-C", unpacked, "-xf", name+".tar.gz")
		uprobe := filepath.Join(unpacked, name, "bin/uprobe")
		wantCommit(t, uprobe, commit)
		wantSmallAndStatic(t, uprobe, smallLimit)
		wantNotices(t, uprobe, read(t, unpacked, name, "share/doc/uprobe/NOTICES"))
		for _, line := range []string{"serve libc malloc --count-only", "learn 1", "report absent.rec --format html"} {
			refused := testkit.Run(t, exec.Command(uprobe, strings.Fields(line)...))
			if refused.Status != 1 || !strings.Contains(refused.Stderr, "small build") {
				t.Error(refused)
			}
		}
		for _, verb := range []string{"count", "why", "leaks", "report"} {
			help := testkit.Run(t, exec.Command(uprobe, verb, "--help")).OK(t).Stdout
			if strings.Contains(help, "html") || !strings.Contains(help, "\n  uprobe "+verb) {
				t.Errorf("the help of %s offers an export, or has no example:\n%s", verb, help)
			}
		}
		table := []string{"symbols", uprobe, "runtime.m*"}
		if got, want := run(t, dist, append([]string{uprobe}, table...)...), testkit.Uprobe(t, table...).OK(t).Stdout; got != strings.TrimSpace(want) {
			t.Errorf("its table is\n%s\nand that of the full build\n%s", got, want)
		}
		wantMainJob(t, uprobe)
	})

	t.Run("deb", func(t *testing.T) {
		root := testkit.TempDir(t)
		run(t, root, "mkdir", "-p", "var/lib/dpkg")
		dpkg := []string{"dpkg", "--root=" + root, "--log=/dev/null", "--force-not-root", "--force-bad-path", "--path-include=*"}
		run(t, dist, append(dpkg, "-i", "uprobe_1.2.3_"+runtime.GOARCH+".deb")...)
		if page := run(t, root, "gzip", "-dc", "usr/share/man/man1/uprobe.1.gz"); !strings.HasPrefix(page, ".TH UPROBE 1") {
			t.Errorf("the man page starts %.40q", page)
		}
		uprobe := filepath.Join(root, "usr/bin/uprobe")
		wantCommit(t, uprobe, commit)
		wantMainJob(t, uprobe)
	})
}

func wantSmallAndStatic(t *testing.T, uprobe string, limit int) {
	t.Helper()
	if size := len(read(t, uprobe)); size >= limit {
		t.Errorf("the binary has %d bytes; the limit is %d", size, limit)
	}
	file, err := elf.Open(uprobe)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for _, section := range []string{".interp", ".dynamic", ".symtab", ".debug_info"} {
		if file.Section(section) != nil {
			t.Errorf("a static, stripped binary has no %s", section)
		}
	}
}

// wantNotices compares the notices with the linker's own record of modules.
func wantNotices(t *testing.T, uprobe, notices string) {
	t.Helper()
	info, err := buildinfo.ReadFile(uprobe)
	if err != nil {
		t.Fatal(err)
	}
	wanted := []string{"the Go standard library"}
	for _, module := range info.Deps {
		wanted = append(wanted, "==== "+module.Path+" "+module.Version)
	}
	for _, heading := range wanted {
		if !strings.Contains(notices, heading) {
			t.Errorf("no notice for %s", heading)
		}
	}
	if strings.Contains(notices, "pgregory.net/rapid") {
		t.Error("a notice for a module that only tests use")
	}
}
