package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
)

// A kernel is one kind of guest.
type kernel struct {
	name, suite, arch string
	release           string // a packaged kernel to take in place of the suite's newest
	focused           bool   // runs only the tests of placement, returns and lifecycle; see focus.go
	minimal           bool   // built from source rather than taken from a package
	alone             bool   // runs the binary on a bare initramfs, instead of the tests
}

// kernels start in this order, those whose tests take longest first.
var kernels = []kernel{
	{name: "arm64", suite: "bookworm", arch: "arm64"},
	{name: "6.12", suite: "trixie", arch: "amd64"},
	{name: "5.10", suite: "bullseye", arch: "amd64"},
	{name: "6.1", suite: "bookworm", arch: "amd64"},
	{name: "nobtf", suite: "bookworm", arch: "amd64", minimal: true},
	// This release turns a probed 5-byte nop into a call, which later ones no longer do.
	{name: "6.18", suite: "trixie-backports", arch: "amd64", release: "6.18.15+deb13-amd64", focused: true},
	{name: "alone", suite: "bookworm", arch: "amd64", minimal: true, alone: true},
}

// dir is the kernel's place in the cache. It holds vmlinuz and, for a packaged kernel, modules.
func (k kernel) dir() string {
	if k.minimal {
		return cacheDir("nobtf", minimalSource, minimalOptions())
	}
	return cacheDir(k.name, k.suite+k.release, guestModules)
}

// cacheDir names a folder after what decides its content.
func cacheDir(name, source string, parts []string) string {
	return testenv.CacheDir("kernels", fmt.Sprintf("%s-%.6x", name, sha256.Sum256(fmt.Append(nil, source, parts))))
}

func (k kernel) fetch() error {
	return fromArchive(k.dir(), k.suite, k.arch, func(a *archive, scratch string) error {
		if k.minimal {
			log.Printf("%s: compiling the kernel, once; this takes about 15 CPU-minutes", k.name)
			return buildMinimal(a, scratch, k.dir())
		}
		log.Printf("%s: downloading the kernel, once", k.name)
		return k.unpack(a, scratch)
	})
}

// fromArchive fills the cache folder dir from a Debian release, unless that has been done.
func fromArchive(dir, suite, arch string, fill func(a *archive, scratch string) error) error {
	return testenv.Once(dir, func() error {
		scratch := filepath.Join(dir, "scratch")
		a, err := openArchive(filepath.Join(scratch, "apt"), suite, arch)
		if err == nil {
			err = fill(a, scratch)
		}
		return errors.Join(err, os.RemoveAll(scratch))
	})
}
