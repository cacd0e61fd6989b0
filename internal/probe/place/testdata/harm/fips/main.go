// Command fips uses Go's cryptographic module.
package main

import (
	"crypto/sha256"
	"os"
)

//go:noinline
func digest() byte { return sha256.Sum256(nil)[0] }

func main() {
	if digest() == 0xe3 {
		os.Stdout.WriteString("ok\n")
	}
	if len(os.Args) > 1 {
		os.Stdin.Read(make([]byte, 1))
	}
}
