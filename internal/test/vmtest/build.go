package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
	"github.com/uprobe/uprobe/internal/test/vmtest/job"
)

// A build is all that the host compiles for the guests of one architecture.
type build struct {
	arch, dir string
	checkout  string
	shared    []string // the host folders that its programs need
	suites    []suite
}

// newBuild compiles uprobe and the guest's first process into a folder under work.
func newBuild(ctx context.Context, arch, work string) (*build, error) {
	checkout, err := testenv.ModuleRoot()
	if err != nil {
		return nil, err
	}
	b := &build{arch: arch, dir: filepath.Join(work, arch+"-build"), checkout: checkout}
	b.shared = []string{checkout, testenv.CacheDir(), b.dir}
	if err := testenv.BuildUprobe(arch, b.uprobe()); err != nil {
		return nil, err
	}
	return b, b.compile(ctx, "guestinit")
}

func (b *build) binDir() string             { return filepath.Join(b.dir, "bin") }
func (b *build) uprobe() string             { return filepath.Join(b.binDir(), "uprobe") }
func (b *build) program(name string) string { return filepath.Join(b.dir, name) }

// compile builds one of the harness's own programs.
func (b *build) compile(ctx context.Context, name string) error {
	return testenv.Run(b.goTool(ctx, b.arch, "build", "-trimpath", "-buildvcs=false",
		"-ldflags=-s -w", "-o", b.program(name), "./internal/test/vmtest/"+name))
}

func (b *build) goTool(ctx context.Context, arch string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = b.checkout
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+arch)
	return cmd
}

// compileSuites builds each suite's test binary and fixtures.
func (b *build) compileSuites(ctx context.Context) error {
	for _, s := range b.suites {
		// Only the test binary knows its fixtures, so one that runs here is asked to build them.
		for _, arch := range []string{b.arch, runtime.GOARCH} {
			if _, err := os.Stat(b.testBinary(s, arch)); err == nil {
				continue
			}
			if err := testenv.Run(b.goTool(ctx, arch, "test", "-c", "-trimpath",
				"-vet=off", "-o", b.testBinary(s, arch), s.ImportPath)); err != nil {
				return err
			}
		}
		prepare := exec.CommandContext(ctx, b.testBinary(s, runtime.GOARCH), "-test.run=^$")
		prepare.Dir = s.Dir
		prepare.Env = append(os.Environ(), testenv.Prepare+"="+b.manifest(s), testenv.Arch+"="+b.arch)
		if err := testenv.Run(prepare); err != nil {
			return err
		}
		if _, err := os.Stat(b.manifest(s)); err != nil {
			return fmt.Errorf("%s has live or guest tests, so its TestMain must call testkit.Main", s.ImportPath)
		}
	}
	return nil
}

func (b *build) testBinary(s suite, arch string) string {
	return filepath.Join(filepath.Dir(b.dir), arch+"-build", s.fileName()+".test")
}

func (b *build) manifest(s suite) string { return filepath.Join(b.dir, s.fileName()+".fixtures") }

func (b *build) step(s suite, k kernel) job.Step {
	env := []string{testenv.Manifest + "=" + b.manifest(s)}
	// A focused kernel has few tests, and runs them all, slow or not.
	if *slow || k.focused {
		env = append(env, testenv.Slow+"=1")
	}
	return job.Step{
		Name: s.fileName(),
		Dir:  s.Dir,
		Args: []string{
			b.testBinary(s, b.arch), "-test.v=test2json", "-test.timeout=" + timeout.String(), "-test.run=" + s.pattern(),
		},
		Env:  env,
		Test: true,
	}
}
