package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
)

const debianKeyring = "/usr/share/keyrings/debian-archive-keyring.gpg"

// An archive is one Debian release for one architecture. It has its own apt
// state, so it needs no root and leaves the machine's alone.
type archive struct {
	dir, config string
}

// openArchive fetches the package lists of a release into dir, from the mirror that this machine uses.
func openArchive(dir, suite, arch string) (*archive, error) {
	mirrors, err := exec.Command("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").Output()
	mirror, _, _ := strings.Cut(string(mirrors), "\n")
	if err != nil || mirror == "" {
		return nil, errors.New("apt knows no Debian mirror to take kernels from; on Debian, run apt-get update")
	}
	a := &archive{dir: dir, config: filepath.Join(dir, "apt.conf")}
	config := fmt.Sprintf(`Dir::State %[1]q; Dir::State::status "/dev/null"; Dir::Cache %[1]q;
Dir::Etc::SourceList "%[1]s/sources.list"; Dir::Etc::SourceParts "-";
APT::Architecture %[2]q; #clear APT::Architectures;
APT::Install-Recommends "false"; APT::Sandbox::User "root"; Debug::NoLocking "true"; Acquire::Retries "3";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
`, dir, arch)
	source := fmt.Sprintf("deb [arch=%s signed-by=%s] %s %s main\n", arch, debianKeyring, mirror, suite)
	err = errors.Join(
		os.MkdirAll(filepath.Join(dir, "lists/partial"), 0o755),
		os.MkdirAll(filepath.Join(dir, "archives/partial"), 0o755),
		os.WriteFile(a.config, []byte(config), 0o644),
		os.WriteFile(filepath.Join(dir, "sources.list"), []byte(source), 0o644),
	)
	if err != nil {
		return nil, err
	}
	return a, testenv.Run(a.apt("apt-get", "update", "--error-on=any"))
}

func (a *archive) apt(tool string, args ...string) *exec.Cmd {
	cmd := exec.Command(tool, slices.Concat([]string{"-q", "-c", a.config}, args)...)
	cmd.Dir = filepath.Join(a.dir, "archives")
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	return cmd
}

// currentKernel names the kernel package that the release would install.
func (a *archive) currentKernel(arch string) (string, error) {
	out, err := a.apt("apt-cache", "depends", "linux-image-"+arch).Output()
	if err != nil {
		return "", fmt.Errorf("look up linux-image-%s: %w", arch, err)
	}
	for line := range strings.Lines(string(out)) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(line), "Depends: linux-image-"); ok {
			return "linux-image-" + name, nil
		}
	}
	return "", fmt.Errorf("linux-image-%s depends on no kernel:\n%s", arch, out)
}

// unpack puts the files of packages under root, and runs none of their scripts.
func (a *archive) unpack(root string, packages ...string) error {
	return a.extract(root, a.apt("apt-get", append([]string{"download"}, packages...)...))
}

// unpackWithDependencies is unpack for packages and all that they depend on.
func (a *archive) unpackWithDependencies(root string, packages ...string) error {
	return a.extract(root, a.apt("apt-get", append([]string{"install", "--download-only", "-y"}, packages...)...))
}

func (a *archive) extract(root string, download *exec.Cmd) error {
	if err := testenv.Run(download); err != nil {
		return err
	}
	debs, err := filepath.Glob(filepath.Join(a.dir, "archives", "*.deb"))
	if err != nil {
		return err
	}
	for _, deb := range debs {
		if err := errors.Join(testenv.Run(exec.Command("dpkg-deb", "-x", deb, root)), os.Remove(deb)); err != nil {
			return err
		}
	}
	return nil
}
