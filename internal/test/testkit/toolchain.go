package testkit

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// commandNotFound is the status of a shell that was told to run a program that does not exist.
const commandNotFound = 127

var (
	shellNotFound = regexp.MustCompile(`(?m)([^\s:]+): (?:command )?not found$`)
	// compilerCall matches a call of a C or C++ compiler in a recipe.
	compilerCall = regexp.MustCompile(`\$CLANG --driver-mode=g\+\+|\$(?:CC|CXX|CLANG)\b|[\w-]+-gcc\b|\bclang\b`)
	// optionalFlag matches the flags that need a library, linker, back end or version that a compiler may lack.
	optionalFlag = regexp.MustCompile(`^(?:-(?:static|m|f|g|l|std=|Wl,-z,|Wl,--pack)[\w=+,.-]*|--target=[\w-]+)$`)
	systemHeader = regexp.MustCompile(`#\s*include\s*(<[\w/.]+>)`)
	compression  = regexp.MustCompile(`--compress-debug-sections=[\w-]+`)
)

// A trial is a trivial build that shows whether this machine's tools have one feature.
type trial struct {
	feature, script string
}

// lacking names what this machine lacks for a fixture whose build failed, or is "" if the fixture is to blame.
// Working that out here spares each fixture a list of every program, header and static library that it needs.
func (f *Fixture) lacking(failure error) string {
	var exit *exec.ExitError
	if errors.As(failure, &exit) && exit.ExitCode() == commandNotFound {
		if match := shellNotFound.FindStringSubmatch(failure.Error()); match != nil {
			return match[1]
		}
	}
	dir, err := os.MkdirTemp("", "uprobe-trial-")
	if err != nil {
		return ""
	}
	defer os.RemoveAll(dir)
	for _, trial := range f.trials() {
		if f.shell(trial.script, "OUT="+filepath.Join(dir, "out")).Run() != nil {
			return os.Expand(trial.feature, toolchainVariable)
		}
	}
	return ""
}

// trials try each compiler of the recipe alone, then with each flag and header that the fixture uses.
func (f *Fixture) trials() []trial {
	const emptyProgram = `echo 'int main(void) { return 0; }' | `
	words := slices.Concat(strings.Fields(strings.ReplaceAll(f.recipe, ";", " ")), f.args)
	headers := f.systemHeaders()
	compilers := compilerCall.FindAllString(f.recipe, -1)
	if strings.Contains(f.recipe, "CGO_ENABLED=1") {
		compilers = append(compilers, "$CC")
	}
	var trials []trial
	for _, compiler := range compilers {
		fromStdin := compiler + ` -o "$OUT" -xc - `
		if compiler == "$CXX" || strings.HasSuffix(compiler, "g++") {
			fromStdin = compiler + ` -o "$OUT" -xc++ - `
		}
		trials = append(trials, trial{compiler + " with its standard library", emptyProgram + fromStdin})
		for _, flag := range words {
			if !optionalFlag.MatchString(flag) {
				continue
			}
			script := emptyProgram + fromStdin + flag
			if strings.HasPrefix(flag, "--target=") {
				script += " -c" // fixtures for other machines use no library
			}
			trials = append(trials, trial{compiler + " with " + flag, script})
		}
		for _, header := range headers {
			trials = append(trials, trial{
				compiler + " with " + header, "echo '#include " + header + "' | " + fromStdin + "-E",
			})
		}
	}
	if flag := compression.FindString(f.recipe); flag != "" {
		trials = append(trials, trial{
			"objcopy with " + flag, emptyProgram + `$CC -g -o "$OUT" -xc -; objcopy ` + flag + ` "$OUT"`,
		})
	}
	return trials
}

// systemHeaders returns the headers that the recipe and its inputs include, such as <sys/sdt.h>.
func (f *Fixture) systemHeaders() []string {
	sources := f.recipe
	inputs, _ := f.inputs() // the build has read them
	for _, input := range inputs {
		_ = filepath.WalkDir(inPackage(input), func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(path) // a folder has none
			sources += string(content)
			return nil
		})
	}
	var headers []string
	for _, match := range systemHeader.FindAllStringSubmatch(sources, -1) {
		headers = append(headers, match[1])
	}
	slices.Sort(headers)
	return slices.Compact(headers)
}

func toolchainVariable(name string) string {
	for _, variable := range toolchainEnv() {
		if value, ok := strings.CutPrefix(variable, name+"="); ok {
			return value
		}
	}
	return name
}
