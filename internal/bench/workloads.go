package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

const (
	manyFunctions = 500
	manySymbols   = 100_000
)

func (b *bench) buildWorkloads() error {
	for name, count := range map[string]int{"many": manyFunctions, "symbols": manySymbols} {
		if err := os.WriteFile(b.path(name+".s"), []byte(assembly(count)), 0o600); err != nil {
			return err
		}
	}
	// Unoptimised, a function keeps its frame pointer, so it starts with a push as in recent distributions.
	const script = `cd "$1"
		gcc -O0 -pthread -fcf-protection=none "$2/work.c" -o push
		gcc -O0 -pthread -fcf-protection=full "$2/work.c" -o endbr
		objdump -d --disassemble=work push | grep -A1 '<work>:' | grep -q push
		objdump -d --disassemble=work endbr | grep -A1 '<work>:' | grep -q endbr64
		gcc many.s -o many
		gcc symbols.s -o symbols
		CGO_ENABLED=0 go build -o gowork "$2/gowork/main.go"
		cp "$(command -v bash)" "$(gcc -print-file-name=libc.so.6)" "$(gcc -print-file-name=libstdc++.so.6)" "$(go env GOROOT)/bin/gofmt" .`
	cwd, err := os.Getwd()
	if err != nil {
		return err
	}
	if out, err := exec.Command("sh", "-ec", script, "sh", b.dir, cwd+"/internal/bench/testdata").CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build the workloads, which are for x86-64: %w\n%s", err, out)
	}
	return nil
}

// assembly is a program that calls each of its functions, fn_0 and so on, once.
func assembly(functions int) string {
	var s strings.Builder
	s.WriteString(".section .note.GNU-stack,\"\",@progbits\n.text\n.globl main\nmain:\n")
	for i := range functions {
		fmt.Fprintf(&s, "call fn_%d\n", i)
	}
	s.WriteString("xor %eax,%eax\nret\n")
	for i := range functions {
		fmt.Fprintf(&s, ".globl fn_%[1]d\n.type fn_%[1]d,@function\nfn_%[1]d: push %%rbp\npop %%rbp\nret\n.size fn_%[1]d,.-fn_%[1]d\n", i)
	}
	return s.String()
}
