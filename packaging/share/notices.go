package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A linkedPackage is as go list describes it.
type linkedPackage struct {
	Dir    string
	Module *struct {
		Path, Version, Dir string
		Main               bool
	}
}

var legalFile = regexp.MustCompile(`(?i)^(LICEN[CS]E|COPYING|NOTICE|PATENTS)[-a-z0-9]*(\.md|\.txt)?$`)

// notices gathers the legal files of the packages linked into uprobe: those beside each, or above it in its module.
func notices(arch string) ([]byte, error) {
	list := exec.Command("go", "list", "-buildvcs=false", "-deps", "-json=Dir,Module", "./cmd/uprobe")
	list.Env = append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+arch)
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		return nil, fmt.Errorf("go list: %w", err)
	}
	paths := map[string]string{} // by heading
	for listed := json.NewDecoder(bytes.NewReader(out)); listed.More(); {
		var p linkedPackage
		if err := listed.Decode(&p); err != nil {
			return nil, err
		}
		if p.Module == nil || p.Module.Main {
			continue
		}
		owner := p.Module.Path + " " + p.Module.Version
		// Distributions move Go's own licence out of GOROOT, and x/sys carries the same text.
		if p.Module.Path == "golang.org/x/sys" {
			owner += " and the Go standard library"
		}
		if err := addLegalFiles(paths, owner, p.Module.Dir, p.Dir); err != nil {
			return nil, err
		}
	}
	all := []byte("uprobe contains the following software, under these terms.\n")
	for _, heading := range slices.Sorted(maps.Keys(paths)) {
		terms, err := os.ReadFile(paths[heading])
		if err != nil {
			return nil, err
		}
		all = fmt.Appendf(all, "\n==== %s\n\n%s\n", heading, bytes.TrimSpace(terms))
	}
	return all, nil
}

func addLegalFiles(paths map[string]string, owner, root, packageDir string) error {
	found := false
	for dir := packageDir; strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); !entry.IsDir() && legalFile.MatchString(entry.Name()) {
				paths[owner+": "+strings.TrimPrefix(path, root+"/")] = path
				found = true
			}
		}
	}
	if !found {
		return fmt.Errorf("%s has no licence file in %s, so it cannot be shipped", owner, root)
	}
	return nil
}
