// Command uprobe traces functions in running Linux programs through tracefs.
package main

import (
	"os"

	"github.com/uprobe/uprobe/cmd"
	"github.com/uprobe/uprobe/internal/run/helpers"
)

func main() {
	helpers.Dispatch()
	os.Exit(cmd.Main(os.Args[1:]))
}
