package main

import (
	"errors"
	"log"
	"os"
	"path/filepath"
	"runtime"
)

// userlandPackages make the root of a guest that cannot run the host's programs.
var userlandPackages = []string{
	"bash", "bpftool", "coreutils", "curl", "dash", "findutils", "gnutls-bin", "grep", "iproute2", "libc-bin", "libc6",
	"libstdc++6", "mawk", "mount", "procps", "python3", "sed", "trace-cmd", "util-linux",
}

// root returns the host folder that is the guest's /, downloading it if need be.
func (k kernel) root() (string, error) {
	if k.arch == runtime.GOARCH {
		return "/", nil
	}
	dir := cacheDir("userland-"+k.arch, k.suite, userlandPackages)
	root := filepath.Join(dir, "root")
	return root, fromArchive(dir, k.suite, k.arch, func(a *archive, _ string) error {
		log.Printf("%s: downloading the userland, once", k.name)
		if err := a.unpackWithDependencies(root, userlandPackages...); err != nil {
			return err
		}
		// These are setuid, and would take root down to whoever unpacked them.
		for _, program := range []string{"bin/mount", "bin/umount", "bin/su"} {
			if err := os.Chmod(filepath.Join(root, program), 0o755); err != nil {
				return err
			}
		}
		// What the packages' own scripts would have made.
		tmp := filepath.Join(root, "tmp")
		return errors.Join(
			os.WriteFile(filepath.Join(root, "etc/passwd"),
				[]byte("root:x:0:0::/root:/bin/bash\nnobody:x:65534:65534::/:/bin/sh\n"), 0o644),
			os.WriteFile(filepath.Join(root, "etc/group"), []byte("root:x:0:\nnogroup:x:65534:\n"), 0o644),
			os.WriteFile(filepath.Join(root, "etc/hosts"), []byte("127.0.0.1 localhost\n"), 0o644),
			os.Symlink("mawk", filepath.Join(root, "usr/bin/awk")),
			os.MkdirAll(tmp, 0o755),
			os.Chmod(tmp, os.ModeSticky|0o777),
		)
	})
}
