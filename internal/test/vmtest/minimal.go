package main

import (
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
)

const minimalSource = "linux-source-6.1"

//go:embed minimal.config
var minimalConfig string

// minimalOptions returns the settings alone, so that editing a comment does not rebuild the kernel.
func minimalOptions() []string {
	var options []string
	for line := range strings.Lines(minimalConfig) {
		if strings.HasPrefix(line, "CONFIG_") {
			options = append(options, strings.TrimSpace(line))
		}
	}
	slices.Sort(options)
	return options
}

// buildMinimal compiles Debian's source into dir/vmlinuz, using scratch as it likes.
func buildMinimal(a *archive, scratch, dir string) error {
	if err := a.unpack(scratch, minimalSource); err != nil {
		return err
	}
	tarball := filepath.Join(scratch, "usr/src", minimalSource+".tar.xz")
	if err := testenv.Run(exec.Command("tar", "-C", scratch, "-xf", tarball)); err != nil {
		return err
	}
	tree := filepath.Join(scratch, minimalSource)
	configure := exec.Command("sh", "-ec", `make -s tinyconfig; cat >>.config; make -s olddefconfig`)
	configure.Dir = tree
	configure.Stdin = strings.NewReader(strings.Join(minimalOptions(), "\n") + "\n")
	if err := testenv.Run(configure); err != nil {
		return err
	}
	if err := checkConfig(filepath.Join(tree, ".config"), minimalOptions()); err != nil {
		return err
	}
	if err := testenv.Run(exec.Command("make", "-s", "-C", tree, "-j", strconv.Itoa(runtime.NumCPU()), "bzImage")); err != nil {
		return err
	}
	return os.Rename(filepath.Join(tree, "arch/x86/boot/bzImage"), filepath.Join(dir, "vmlinuz"))
}

// checkConfig confirms that a kernel's configuration has each NAME=y or NAME=n.
func checkConfig(path string, options []string) error {
	config, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var wrong []string
	for _, option := range options {
		name, want, _ := strings.Cut(option, "=")
		if strings.Contains(string(config), "\n"+name+"=y\n") != (want == "y") {
			wrong = append(wrong, option)
		}
	}
	if wrong != nil {
		return fmt.Errorf("%s lacks %s", path, strings.Join(wrong, ", "))
	}
	return nil
}
