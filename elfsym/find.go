package elfsym

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Find returns the path of the program or library that name stands for.
func Find(name string) (string, error) {
	if _, err := os.Stat(name); err == nil {
		return name, nil
	}
	if path, err := exec.LookPath(name); err == nil {
		return path, nil
	}
	for _, pattern := range []string{name, name + ".so.*"} {
		if paths, _ := filepath.Glob("/usr/lib/x86_64-linux-gnu/" + pattern); paths != nil {
			return paths[0], nil
		}
	}
	return "", fmt.Errorf("there is no file, program or library named %s", name)
}

// Libraries returns the paths of the libraries that the loader would map for the file, transitively.
func (f *File) Libraries() (paths []string, err error) {
	for _, name := range f.Needed() {
		path, err := Find(name)
		if err != nil {
			return paths, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}
