package elfsym_test

import (
	"fmt"
	"log"
	"os"

	"github.com/uprobe/uprobe/elfsym"
)

// This finds the offset at which to probe a function of the running program.
func Example() {
	path, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	file, err := elfsym.Open(path)
	if err != nil {
		log.Fatal(err)
	}
	functions, err := file.Lookup("testing.MainStart")
	if err != nil {
		log.Fatal(err)
	}
	for _, fn := range functions {
		offset, err := file.Offset(fn.Address)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Fprintf(os.Stderr, "p:my_probe %s:%v\n", file.Path(), offset)
		fmt.Println(fn.Name, fn.Kind, file.IsGo(fn.Address))
	}
	file.Close()
	// Output: testing.MainStart func true
}
