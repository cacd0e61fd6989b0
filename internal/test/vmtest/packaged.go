package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
)

// guestModules are loaded at boot: the root file system, and veth for XDP.
var guestModules = []string{"virtio_pci", "9pnet_virtio", "9p", "overlay", "veth"}

// packageName names the Debian package that holds the kernel.
func (k kernel) packageName(a *archive) (string, error) {
	if k.release != "" {
		return "linux-image-" + k.release, nil
	}
	return a.currentKernel(k.arch)
}

// unpack fills the kernel's folder with its vmlinuz, and with modules named in their load order.
func (k kernel) unpack(a *archive, scratch string) error {
	dir := k.dir()
	name, err := k.packageName(a)
	if err != nil {
		return err
	}
	if err := a.unpack(scratch, name); err != nil {
		return err
	}
	release := strings.TrimPrefix(name, "linux-image-")
	if err := checkConfig(filepath.Join(scratch, "boot/config-"+release), []string{"CONFIG_UPROBE_EVENTS=y"}); err != nil {
		return err
	}
	modules, err := loadOrder(scratch, release)
	if err != nil {
		return err
	}
	if err := os.Mkdir(filepath.Join(dir, "modules"), 0o755); err != nil {
		return err
	}
	for i, module := range modules {
		plain, compressed := strings.CutSuffix(module, ".xz")
		if compressed {
			if err := testenv.Run(exec.Command("xz", "-d", module)); err != nil {
				return err
			}
		}
		if err := os.Rename(plain, filepath.Join(dir, "modules", fmt.Sprintf("%02d-%s", i, filepath.Base(plain)))); err != nil {
			return err
		}
	}
	return os.Rename(filepath.Join(scratch, "boot/vmlinuz-"+release), filepath.Join(dir, "vmlinuz"))
}

// loadOrder lists the files of guestModules, each after those it depends on.
func loadOrder(root, release string) ([]string, error) {
	if _, err := os.Stat(filepath.Join(root, "lib/modules")); err != nil {
		root = filepath.Join(root, "usr") // since Debian 13
	}
	// By full path, because /sbin is not on an ordinary user's PATH.
	if err := testenv.Run(exec.Command("/sbin/depmod", "-b", root, release)); err != nil {
		return nil, err
	}
	args := append([]string{"-C", os.DevNull, "-d", root, "-S", release, "--show-depends", "-a"}, guestModules...)
	out, err := exec.Command("/sbin/modprobe", args...).CombinedOutput()
	if err != nil {
		return nil, fmt.Errorf("modprobe: %w\n%s", err, out)
	}
	var files []string
	for line := range strings.Lines(string(out)) {
		if file, ok := strings.CutPrefix(strings.TrimSpace(line), "insmod "); ok && !slices.Contains(files, file) {
			files = append(files, file)
		}
	}
	return files, nil
}
