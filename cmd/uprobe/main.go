// Command uprobe traces functions in running Linux programs through tracefs.
package main

import (
	"os"

	"github.com/uprobe/uprobe/cmd"
)

func main() {
	os.Exit(cmd.Main(os.Args[1:]))
}
