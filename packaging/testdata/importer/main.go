// Command importer is built as a module of its own, and uses each public package.
package main

import (
	"fmt"
	"log"
	"os"

	"github.com/uprobe/uprobe/ebpfx"
	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/tracefs"
)

func main() {
	file, err := elfsym.Open(os.Args[0])
	if err != nil {
		log.Fatal(err)
	}
	symbols, err := file.Lookup("main.main")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(symbols[0].Name)
	fmt.Println(tracefs.Probe{Event: tracefs.Event{Group: "g", Name: "e"}, Path: "/bin/bash", Offset: 0x10})
	fmt.Println(events.ParseLine("bash-42 [000] ..... 1.000000: e: (0x10)").TID)
	fmt.Println(ebpfx.Hash)
}
