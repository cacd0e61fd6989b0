// Command gopackages links two packages that have one name.
package main

import (
	"encoding/hex"
	"fmt"
	goscanner "go/scanner"
	"text/scanner"
)

func main() {
	fmt.Println(hex.Dump, (*goscanner.Scanner).Scan, (*scanner.Scanner).Scan, (*scanner.Scanner).Pos)
}
