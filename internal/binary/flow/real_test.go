package flow

import (
	"bufio"
	"errors"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/insn"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	bash      = "/bin/bash"
	libc      = "/usr/lib/x86_64-linux-gnu/libc.so.6"
	libstdcxx = "/usr/lib/x86_64-linux-gnu/libstdc++.so.6"
	libc386   = "/usr/lib32/libc.so.6"
	libcARM64 = "/usr/aarch64-linux-gnu/lib/libc.so.6"
)

var (
	goProgram   = testkit.Go("testdata/goprog")
	rustProgram = testkit.Rust("testdata/words.rs", "-O")
)

func open(t testing.TB, path string) *Program {
	t.Helper()
	testkit.NeedFile(t, path)
	file, err := elfsym.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close() })
	p, err := New(file)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func symbol(t testing.TB, p *Program, name string) elfsym.Symbol {
	t.Helper()
	found, err := p.file.Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	return found[0]
}

// entries lists the functions that are called, one for each address.
func entries(p *Program) []elfsym.Symbol {
	symbols := slices.DeleteFunc(slices.Clone(p.symbols()), func(s elfsym.Symbol) bool { return s.Kind != elfsym.Func })
	return slices.CompactFunc(symbols, func(a, b elfsym.Symbol) bool { return a.Address == b.Address })
}

// eachRealBinary runs test on the output of several compilers for several machines.
func eachRealBinary(t *testing.T, test func(t *testing.T, p *Program)) {
	t.Helper()
	testkit.NeedArch(t, "amd64")
	for name, path := range map[string]string{"bash": bash, "libc": libc, "libstdc++": libstdcxx, "libc-386": libc386, "libc-arm64": libcARM64} {
		t.Run(name, func(t *testing.T) { test(t, open(t, path)) })
	}
	for name, fixture := range map[string]*testkit.Fixture{"go": goProgram, "rust": rustProgram} {
		t.Run(name, func(t *testing.T) { test(t, open(t, fixture.Path(t))) })
	}
}

// disassemble returns objdump's text for each instruction.
func disassemble(t *testing.T, p *Program) map[uint64]string {
	t.Helper()
	tool := "objdump"
	if p.arch.Name == "arm64" {
		tool = "aarch64-linux-gnu-objdump"
	}
	out, err := exec.Command(testkit.NeedTool(t, tool), "-dzw", "--no-show-raw-insn", p.file.Path()).Output()
	if err != nil {
		t.Fatal(err)
	}
	listing := map[uint64]string{}
	for lines := bufio.NewScanner(strings.NewReader(string(out))); lines.Scan(); {
		label, text, _ := strings.Cut(lines.Text(), ":\t")
		if address, err := strconv.ParseUint(strings.TrimSpace(label), 16, 64); err == nil {
			listing[address] = text
		}
	}
	return listing
}

var ignoredPrefixes = []string{"lock", "rep", "repz", "repnz", "bnd", "notrack", "cs", "ds", "data16", "addr32", "rex.W"}

// splitText drops prefixes and comments from objdump's text.
func splitText(text string) (mnemonic, operands string) {
	for _, comment := range []string{" # ", " <", "//"} {
		text, _, _ = strings.Cut(text, comment)
	}
	words := strings.Fields(text)
	for len(words) > 1 && slices.Contains(ignoredPrefixes, words[0]) {
		words = words[1:]
	}
	return words[0], strings.Join(words[1:], "")
}

func flowOfText(mnemonic, operands string) insn.Flow {
	stem, _, _ := strings.Cut(mnemonic, ",")
	switch indirect := strings.HasPrefix(operands, "*"); {
	case stem == "ret":
		return insn.Return
	case stem == "jmp" && indirect, stem == "br":
		return insn.IndirectJump
	case stem == "call" && indirect, stem == "blr":
		return insn.IndirectCall
	case stem == "jmp", stem == "b":
		return insn.Jump
	case stem == "call", stem == "bl":
		return insn.Call
	case stem[0] == 'j', strings.HasPrefix(stem, "b."), slices.Contains([]string{"loop", "xbegin", "cbz", "cbnz", "tbz", "tbnz"}, stem):
		return insn.Branch
	case slices.Contains([]string{"syscall", "sysenter", "int", "svc"}, stem):
		return insn.SystemCall
	case slices.Contains([]string{"int3", "hlt", "ud2", "ud1", "brk", "udf"}, stem):
		return insn.Trap
	}
	return insn.Next
}

var (
	x86Register  = regexp.MustCompile(`^%(?:(r\d+)[dwb]?|[re]?([a-d])[xlh]|[re]?(si|di|bp|sp)l?)$`)
	x86ReadsOnly = regexp.MustCompile(`^(cmp[bwlq]?|test[bwlq]?|bt[wlq]?|push[lq]?|nop[wlq]?|prefetch.*|mul[bwlq]?)$`)
	a64ReadsOnly = regexp.MustCompile(`^(st.*|cmp|cmn|tst|ccm[pn]|prfu?m)$`)
	// selectMnemonic has those of both machines.
	selectMnemonic = regexp.MustCompile(`^(f?cmov|set|sbb|adc[bwlqs]?$|v?(min|max)[ps][sd]|v?p?blend|` +
		`f?csel|cset|cs?(inc|inv|neg)|f?ccm[pn]|sbc|ngc|f(min|max)(nm)?$)`)
)

// writtenByText returns the register or memory that objdump shows as the destination.
func writtenByText(p *Program, mnemonic, operands string) (register string, memory bool) {
	if p.arch.Name == "arm64" {
		first, _, _ := strings.Cut(operands, ",")
		if a64ReadsOnly.MatchString(mnemonic) || first == "" || first[1:] == "zr" {
			return "", strings.HasPrefix(mnemonic, "st")
		}
		if first == "sp" {
			return "%sp", false
		}
		if first[0] == 'w' || first[0] == 'x' {
			return "%x" + first[1:], false
		}
		return "", false
	}
	if x86ReadsOnly.MatchString(mnemonic) || operands == "%ax,%ax" || strings.HasPrefix(mnemonic, "imul") && !strings.Contains(operands, ",%e") {
		return "", false
	}
	operands, _, _ = strings.Cut(operands, "{%k")
	last := operands[strings.LastIndex(operands, ",")+1:]
	if m := x86Register.FindStringSubmatch(last); m != nil && m[2] != "" {
		return "%" + m[2] + "x", false
	} else if m != nil {
		return "%" + m[1] + m[3], false
	}
	return "", strings.HasSuffix(last, ")") || strings.Contains(last, ":") || strings.HasPrefix(last, "0x")
}

func compareWithText(p *Program, b *part, i int, text string) error {
	inst := b.insts[i]
	mnemonic, operands := splitText(text)
	if want := flowOfText(mnemonic, operands); inst.Flow != want {
		return errors.New("wrong flow " + strconv.Itoa(int(inst.Flow)))
	}
	if inst.Flow.Direct() && !strings.HasSuffix(operands, strconv.FormatUint(inst.Target, 16)) {
		return errors.New("wrong target")
	}
	if p.decoder.Selects(b.bytesOf(i)) != selectMnemonic.MatchString(mnemonic) {
		return errors.New("it is wrongly taken for a select, or for none")
	}
	d := b.inspect(i)
	if !d.Known {
		return nil
	}
	switch register, memory := writtenByText(p, mnemonic, operands); {
	case memory && !d.Stores:
		return errors.New("its store is missed")
	case register == p.arch.SP && d.Grows == 0 && !strings.Contains(operands, "0x0"):
		return errors.New("its change to SP is missed")
	case register != "" && register != p.arch.SP && !d.Writes.Has(p.register(register)):
		return errors.New("its change to " + register + " is missed")
	}
	return nil
}

func TestDecodingAgreesWithObjdump(t *testing.T) {
	eachRealBinary(t, func(t *testing.T, p *Program) {
		listing := disassemble(t, p)
		addresses := make([]uint64, 0, len(listing))
		for address := range listing {
			addresses = append(addresses, address)
		}
		slices.Sort(addresses)
		compared, faults := 0, 0
		var covered uint64
		for _, address := range addresses {
			if address < covered {
				continue
			}
			r := p.regionAt(address)
			if r == nil || r.start != address {
				continue
			}
			covered = r.end
			b := p.analyse(r).main()
			for i, inst := range b.insts {
				text, ok := listing[inst.Address]
				// objdump joins fwait to the instruction after it.
				if !b.live[i] || b.bytesOf(i)[0] == 0x9b || !ok && b.bytesOf(i - 1)[0] == 0x9b {
					continue
				}
				err := errors.New("objdump has no boundary here")
				if ok {
					err = compareWithText(p, b, i, text)
				}
				if compared++; err != nil {
					t.Errorf("%s (%s): %v", p.quote(inst.Address), text, err)
					if faults++; faults == 10 {
						t.FailNow()
					}
				}
			}
		}
		t.Logf("compared %d of %d instructions", compared, len(listing))
		// The rest is padding.
		if compared < len(listing)*80/100 {
			t.Error("too few instructions are known to be code")
		}
	})
}

func TestMostFunctionsGetAnEmulatedSite(t *testing.T) {
	eachRealBinary(t, func(t *testing.T, p *Program) {
		var emulated, withArguments, refused, loops int
		functions := entries(p)
		arguments := Needs{Cheap: true, Registers: p.arch.C.Args, Memory: true}
		for _, fn := range functions {
			point, err := p.Entry(fn, Needs{Cheap: true})
			if err != nil {
				refused++
				t.Log(err)
				continue
			}
			if err := p.Check(point.Address); err != nil {
				t.Errorf("%s: %v", fn.Name, err)
			}
			if point.Emulated {
				emulated++
			}
			if point.Caveat != "" {
				loops++
			}
			if point, _ := p.Entry(fn, arguments); point.Emulated {
				withArguments++
			}
		}
		share := func(n int) int { return 100 * n / len(functions) }
		t.Logf("%d functions: %d%% emulated, %d%% keeping C's arguments; %d refused, %d start with a loop",
			len(functions), share(emulated), share(withArguments), refused, loops)
		if share(emulated) < 75 || share(refused) > 1 {
			t.Error("want 75% emulated and at most 1% refused")
		}
	})
}

func TestNearlyAllExitsAreFound(t *testing.T) {
	eachRealBinary(t, func(t *testing.T, p *Program) {
		functions, refused := entries(p), 0
		for _, fn := range functions {
			exits, err := p.Exits(fn)
			if err != nil {
				refused++
				t.Logf("%s: %v", fn.Name, err)
				continue
			}
			b := p.analyse(p.regionOf(fn)).main()
			for _, inst := range b.insts {
				found := slices.ContainsFunc(exits, func(e Exit) bool { return uint64(e.Address) == inst.Address })
				if inst.Flow == insn.Return && !found && !b.open {
					t.Logf("%s is not reached", p.quote(inst.Address))
					refused++
					break
				}
			}
		}
		if refused*100 > len(functions) {
			t.Errorf("%d of %d functions have exits that are not found", refused, len(functions))
		}
	})
}

func BenchmarkEntry(b *testing.B) {
	for name, path := range map[string]string{"bash": bash, "libstdc++": libstdcxx} {
		b.Run(name, func(b *testing.B) {
			file := open(b, path)
			functions := entries(file)
			for b.Loop() {
				p, _ := New(file.file)
				for _, fn := range functions {
					if _, err := p.Entry(fn, Needs{Cheap: true}); err != nil {
						b.Fatal(err)
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(functions)), "ns/function")
		})
	}
}
