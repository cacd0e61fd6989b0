package elfsym_test

import (
	"fmt"
	"log"
	"os"

	"github.com/uprobe/uprobe/elfsym"
)

// This finds where a function of the running program starts in its file.
//
// That is not where to probe it. A Go function starts with a check of its stack, and starts again after the stack
// has grown, so a probe there would count some calls twice. The package tracefs/trace chooses a right place.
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
		fmt.Fprintf(os.Stderr, "it starts at offset %v of %s\n", offset, file.Path())
		fmt.Println(fn.Name, fn.Kind, file.IsGo(fn.Address))
	}
	file.Close()
	// Output: testing.MainStart func true
}
