// Command share writes what is installed under share/ beside the binary: man
// pages, completion files, the manual, the licence and the dependencies' notices.
// It is a program of its own so that none of this is linked into uprobe.
package main

import (
	"bytes"
	"errors"
	"flag"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/uprobe/uprobe/cmd"
)

func main() {
	log.SetFlags(0)
	arch := flag.String("arch", runtime.GOARCH, "list the dependencies linked for this `GOARCH`")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage, in the checkout: share [-arch GOARCH] FOLDER")
	}
	if err := write(flag.Arg(0), *arch); err != nil {
		log.Fatal(err)
	}
}

func write(dir, arch string) error {
	files, err := contents(arch)
	if err != nil {
		return err
	}
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, content, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

func contents(arch string) (map[string][]byte, error) {
	root := cmd.Tree()
	root.InitDefaultCompletionCmd()
	var bash, zsh, fish bytes.Buffer
	if err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true)); err != nil {
		return nil, err
	}
	linked, err := notices(arch)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{
		"bash-completion/completions/uprobe":    bash.Bytes(),
		"zsh/site-functions/_uprobe":            zsh.Bytes(),
		"fish/vendor_completions.d/uprobe.fish": fish.Bytes(),
		"doc/uprobe/NOTICES":                    linked,
	}
	addManPages(files, root)
	manual, _ := filepath.Glob("docs/*.md") // the patterns are valid
	readme, _ := filepath.Glob("README*")
	for _, path := range slices.Concat(readme, manual, []string{"LICENSE"}) {
		if files["doc/uprobe/"+path], err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	return files, nil
}
