package testkit

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
)

// A Fixture is a program that tests inspect or trace. Declare those that live and
// guest tests use at package level: guests never compile, so the harness builds
// every declared fixture before it boots one.
type Fixture struct {
	name   string   // of the file built
	recipe string   // shell commands that write $OUT
	args   []string // the recipe's "$@"
	tools  []string
	arches []string
	inputs func() ([]string, error) // the files and folders that the build reads

	once  sync.Once
	built outcome
}

// outcome is how a build ended, in a form that reaches a guest.
type outcome struct {
	Path, MissingTool, Failure string
}

var (
	declaredMu sync.Mutex
	declared   []*Fixture
)

func declare(f *Fixture) *Fixture {
	declaredMu.Lock()
	defer declaredMu.Unlock()
	declared = append(declared, f)
	return f
}

// Only limits the fixture to some architectures; elsewhere a test that uses it is skipped.
func (f *Fixture) Only(arches ...string) *Fixture {
	f.arches = arches
	return f
}

// Needs names more programs that the build runs; without them a test that uses it is skipped.
func (f *Fixture) Needs(tools ...string) *Fixture {
	f.tools = append(f.tools, tools...)
	return f
}

// Path returns the cached build, which is shared: never change or probe it.
func (f *Fixture) Path(t testing.TB) string {
	t.Helper()
	if f.arches != nil {
		NeedArch(t, f.arches...)
	}
	f.once.Do(func() {
		if InGuest() {
			f.built = f.prebuilt()
		} else {
			f.built = f.build()
		}
	})
	if f.built.MissingTool != "" {
		if InGuest() {
			Skip(t, "the host lacks "+f.built.MissingTool)
		}
		missing(t, f.built.MissingTool)
	}
	if f.built.Failure != "" {
		t.Fatalf("fixture %s: %s", f.name, f.built.Failure)
	}
	return f.built.Path
}

// Copy returns a private copy that may be probed, next to copies of whatever
// else its recipe wrote. Any user may run it.
func (f *Fixture) Copy(t testing.TB) string {
	t.Helper()
	from := f.Path(t)
	dir := TempDir(t)
	withoutForks(t, func() error { return os.CopyFS(dir, os.DirFS(filepath.Dir(from))) })
	return filepath.Join(dir, f.name)
}

func (f *Fixture) id() string { return fmt.Sprintf("%q %q %q", f.name, f.recipe, f.args) }

func (f *Fixture) build() outcome {
	for _, tool := range f.tools {
		if _, err := exec.LookPath(tool); err != nil {
			return outcome{MissingTool: tool}
		}
	}
	hash, err := f.fingerprint()
	if err != nil {
		return outcome{Failure: err.Error()}
	}
	dir := testenv.CacheDir("fixtures", hash)
	out := filepath.Join(dir, f.name)
	err = testenv.Once(dir, func() error {
		if err := testenv.Run(f.shell(f.recipe, "OUT="+out, "DIR="+dir)); err != nil {
			return err
		}
		_, err := os.Stat(out)
		return err
	})
	if err == nil {
		return outcome{Path: out}
	}
	if lacked := f.lacking(err); lacked != "" {
		return outcome{MissingTool: lacked}
	}
	return outcome{Failure: err.Error()}
}

func (f *Fixture) shell(script string, env ...string) *exec.Cmd {
	cmd := exec.Command("sh", append([]string{"-ec", script, "sh"}, f.args...)...)
	cmd.Dir = packageDir
	cmd.Env = slices.Concat(os.Environ(), toolchainEnv(), env)
	return cmd
}

// packageDir is read at start-up, because a test may change folder. It is empty
// if that fails, which commands and paths take as the current folder.
var packageDir, _ = os.Getwd()

func inPackage(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(packageDir, path)
}

// fingerprint covers all that decides the output, including the folder, which debug information names.
func (f *Fixture) fingerprint() (string, error) {
	hash := sha256.New()
	fmt.Fprintln(hash, f.id(), Arch(), packageDir)
	for _, tool := range f.tools {
		path, _ := exec.LookPath(tool) // found by build
		info, err := os.Stat(path)
		if err != nil {
			return "", err
		}
		fmt.Fprintln(hash, info.Size(), info.ModTime().Unix())
	}
	inputs, err := f.inputs()
	if err != nil {
		return "", err
	}
	for _, input := range inputs {
		err := filepath.WalkDir(inPackage(input), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			content, err := os.ReadFile(path)
			fmt.Fprintf(hash, "%q %x\n", path, sha256.Sum256(content))
			return err
		})
		if err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:12]), nil
}

// writeManifest builds every fixture. A failure is recorded, and matters only if a guest uses that fixture.
func writeManifest(path string) error {
	manifest := map[string]outcome{}
	for _, f := range declared {
		if f.arches == nil || slices.Contains(f.arches, Arch()) {
			manifest[f.id()] = f.build()
		}
	}
	data, err := json.Marshal(manifest)
	return errors.Join(err, os.WriteFile(path, data, 0o644))
}

var readManifest = sync.OnceValues(func() (map[string]outcome, error) {
	data, err := os.ReadFile(os.Getenv(testenv.Manifest))
	if err != nil {
		return nil, fmt.Errorf("no list of prebuilt fixtures: %w", err)
	}
	var manifest map[string]outcome
	err = json.Unmarshal(data, &manifest)
	return manifest, err
})

func (f *Fixture) prebuilt() outcome {
	manifest, err := readManifest()
	if err != nil {
		return outcome{Failure: err.Error()}
	}
	built, ok := manifest[f.id()]
	if !ok {
		return outcome{Failure: "not built before boot; " +
			"declare it at package level, in a file that every architecture compiles"}
	}
	return built
}
