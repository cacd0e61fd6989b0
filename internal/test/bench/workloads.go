package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
)

const (
	manyFunctions = 500
	mostFunctions = 10_000
	manySymbols   = 100_000
)

func (b *bench) buildWorkloads() error {
	sources := map[string]string{
		"many.s": assembly(manyFunctions), "most.s": assembly(mostFunctions), "symbols.s": assembly(manySymbols),
		"signatures.c": signatures(manyFunctions),
	}
	for name, source := range sources {
		if err := os.WriteFile(b.path(name), []byte(source), 0o600); err != nil {
			return err
		}
	}
	// Unoptimised, a function keeps its frame pointer, so it starts with a push as in recent distributions.
	return b.build(`
		gcc -O0 -pthread -fcf-protection=none "$1/work.c" -o push
		gcc -O0 -pthread -fcf-protection=full "$1/work.c" -o endbr
		gcc -O2 -pthread -fcf-protection=none -DLONG_NOP "$1/work.c" -o nop10
		objdump -d --disassemble=work nop10 | grep -A1 '<work>:' | grep -q 'cs nopw'
		objdump -d --disassemble=work push | grep -A1 '<work>:' | grep -q push
		objdump -d --disassemble=work endbr | grep -A1 '<work>:' | grep -q endbr64
		gcc -O0 -fcf-protection=none "$1/deep.c" -o deep
		gcc many.s -o many
		gcc most.s -o most
		gcc -O2 -g signatures.c -o signatures
		gcc symbols.s -o symbols
		CGO_ENABLED=0 go build -o gowork "$1/gowork/main.go"
		cp "$(command -v bash)" "$(gcc -print-file-name=libc.so.6)" "$(gcc -print-file-name=libstdc++.so.6)" "$(go env GOROOT)/bin/gofmt" .`)
}

func (b *bench) buildServer() error { return b.build(`gcc -O2 -pthread "$1/server.c" -o server`) }

// build runs a script in the bench's folder, with that of the sources as $1.
func (b *bench) build(script string) error {
	cwd, err := os.Getwd()
	if err != nil {
		return err
	}
	cmd := exec.Command("sh", "-ec", script, "sh", cwd+"/internal/test/bench/testdata")
	cmd.Dir = b.dir
	if out, err := cmd.CombinedOutput(); err != nil {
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

// signatures is a C program that calls each of its functions once. No two have the same parameter types.
func signatures(functions int) string {
	kinds := []struct{ declaration, argument string }{
		{"int", "1"}, {"unsigned char", "2"}, {"long", "3"}, {"const char *", `"text"`}, {"struct pair *", "&pair"},
	}
	var definitions, calls strings.Builder
	for i := range functions {
		var parameters, arguments []string
		// Counting in bijective base len(kinds) gives each list once.
		for rest := i + 1; rest > 0; rest = (rest - 1) / len(kinds) {
			kind := kinds[(rest-1)%len(kinds)]
			parameters = append(parameters, fmt.Sprintf("%s p%d", kind.declaration, len(parameters)))
			arguments = append(arguments, kind.argument)
		}
		fmt.Fprintf(&definitions, "__attribute__((noipa)) int fn_%[1]d(%[2]s) { return %[1]d; }\n", i, strings.Join(parameters, ", "))
		fmt.Fprintf(&calls, "fn_%d(%s);\n", i, strings.Join(arguments, ", "))
	}
	return "struct pair { int id; char *name; } pair = {4, \"name\"};\n" + definitions.String() + "int main(void) {\n" + calls.String() + "}\n"
}
