package testkit

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// C declares a program built by gcc. Flags follow the source, and may name more sources and libraries.
func C(source string, flags ...string) *Fixture {
	return compiled(`$CC "$@" -o "$OUT"`, crossPrefix()+"gcc", source, flags)
}

// CXX declares a program built by g++.
func CXX(source string, flags ...string) *Fixture {
	return compiled(`$CXX "$@" -o "$OUT"`, crossPrefix()+"g++", source, flags)
}

// Clang declares a C or, by its extension, C++ program built by clang.
func Clang(source string, flags ...string) *Fixture {
	if ext := filepath.Ext(source); ext == ".cc" || ext == ".cpp" {
		return compiled(`$CLANG --driver-mode=g++ "$@" -o "$OUT"`, "clang", source, flags)
	}
	return compiled(`$CLANG "$@" -o "$OUT"`, "clang", source, flags)
}

// Rust declares a program built by rustc. It exists for amd64 only, as a plain rustc cannot cross-compile.
func Rust(source string, flags ...string) *Fixture {
	return compiled(`rustc "$@" -o "$OUT"`, "rustc", source, flags).Only("amd64")
}

// Go declares a program built by go build from a file or folder, without cgo unless [Fixture.Env] says otherwise.
func Go(source string, flags ...string) *Fixture {
	const enter = `src=$1; shift; if [ -d "$src" ]; then cd "$src"; src=.; fi; `
	const listSources = `go list -deps -f '{{if not .Standard}}{{$d := .Dir}}` +
		`{{range .GoFiles}}{{$d}}/{{println .}}{{end}}{{range .CgoFiles}}{{$d}}/{{println .}}{{end}}` +
		`{{range .CFiles}}{{$d}}/{{println .}}{{end}}{{range .SFiles}}{{$d}}/{{println .}}{{end}}{{end}}' "$src" 2>&1`
	f := &Fixture{
		name:   stem(source),
		recipe: enter + `go build -o "$OUT" "$@" "$src"`,
		args:   append([]string{source}, flags...),
		tools:  []string{"go"},
	}
	f.inputs = func() ([]string, error) {
		out, err := f.shell(enter + listSources).Output()
		if err != nil {
			return nil, fmt.Errorf("go list: %w\n%s", err, out)
		}
		var files []string
		for line := range strings.Lines(string(out)) {
			if filepath.IsAbs(line) {
				files = append(files, strings.TrimSuffix(line, "\n"))
			}
		}
		return files, nil
	}
	return declare(f)
}

// Script declares an odd build. The recipe runs under sh -e in the package's
// folder and must write $OUT, a file called name; other files may go beside it in
// $DIR. For the target architecture it has $CC, $CXX, $CLANG, $GOARCH and
// $CROSS, the prefix of binutils. Inputs, its "$@", are the files and folders it reads.
func Script(name, recipe string, inputs ...string) *Fixture {
	return declare(&Fixture{
		name:   name,
		recipe: recipe,
		args:   inputs,
		inputs: func() ([]string, error) { return inputs, nil },
	})
}

func compiled(recipe, compiler, source string, flags []string) *Fixture {
	return declare(&Fixture{
		name:   stem(source),
		recipe: recipe,
		args:   append([]string{source}, flags...),
		tools:  []string{compiler},
		inputs: func() ([]string, error) {
			inputs, err := filepath.Glob(filepath.Join(filepath.Dir(inPackage(source)), "*.h"))
			for _, flag := range flags {
				// A file may be the flag itself, or end it: -Wl,--version-script=FILE.
				path := flag[strings.LastIndexAny(flag, "=,")+1:]
				if info, err := os.Stat(inPackage(path)); err == nil && info.Mode().IsRegular() {
					inputs = append(inputs, path)
				}
			}
			return append(inputs, source), err
		},
	})
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }

// crossPrefix starts the names of the GNU tools for the target architecture.
func crossPrefix() string {
	if Arch() == runtime.GOARCH {
		return ""
	}
	return map[string]string{"amd64": "x86_64-linux-gnu-", "arm64": "aarch64-linux-gnu-"}[Arch()]
}

func toolchainEnv() []string {
	prefix, clang := crossPrefix(), "clang"
	if prefix != "" {
		clang += " --target=" + strings.TrimSuffix(prefix, "-")
	}
	return []string{
		"CROSS=" + prefix, "CC=" + prefix + "gcc", "CXX=" + prefix + "g++", "CLANG=" + clang,
		"GOARCH=" + Arch(), "CGO_ENABLED=0", "GOFLAGS=-buildvcs=false",
	}
}
