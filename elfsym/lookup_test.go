package elfsym_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	clones = testkit.C("testdata/clones.c", "-O2", "-g")
	cxx    = testkit.CXX("testdata/names.cc", "-O2")
)

// checkNames compares each pattern with the symbols that a regular expression picks from readelf's list for oracle.
func checkNames(t *testing.T, path, oracle string, cases map[string]string) {
	t.Helper()
	f := open(t, path)
	for pattern, expression := range cases {
		wantAddresses(t, f, pattern, readelfAddresses(t, oracle, expression))
	}
}

func TestNamesInC(t *testing.T) {
	checkNames(t, plain.Path(t), plain.Path(t), map[string]string{
		"hidden":      "hidden",
		"work_alias":  "work",
		"frame_dummy": "frame_dummy",
		"twin_?":      "twin_.",
		"twin_[!a]":   "twin_b",
		"*idden":      ".*idden",
	})
	if n := len(lookup(t, open(t, plain.Path(t)), "hidden")); n != 2 {
		t.Errorf("%d static functions named hidden, want 2", n)
	}
	checkNames(t, clones.Path(t), clones.Path(t), map[string]string{
		"scaled":       `scaled\.constprop\..*`,
		"first":        `first\.isra\.0`,
		"split":        `split|split\.part\.0`,
		"split.part.0": `split\.part\.0`,
		"checked":      "checked",
		"*.isra.*":     `.*\.isra\.0`,
		"s*p*":         `split|split\.part\.0`,
		"check*":       "checked",
		"checked.cold": `checked\.cold`,
	})
	f := open(t, clones.Path(t))
	parts := lookup(t, f, "checked.cold")
	if len(parts) != 1 {
		t.Fatalf("got %+v, want 1 cold part", parts)
	}
	if parts[0].Kind != elfsym.Cold {
		t.Errorf("the kind is %v, want %v", parts[0].Kind, elfsym.Cold)
	}
	if parts[0].Name != "checked" {
		t.Errorf("the name is %q, want %q", parts[0].Name, "checked")
	}
	if parts[0].Suffix != ".cold" {
		t.Errorf("the suffix is %q, want %q", parts[0].Suffix, ".cold")
	}
	if first := lookup(t, f, "split")[0]; first.Linkage != "split" {
		t.Errorf("%s comes before the original", first.Linkage)
	}
}

func TestVersions(t *testing.T) {
	testkit.NeedArch(t, "amd64")
	libc := systemFile(t, "libc")
	checkNames(t, libc, libc, map[string]string{
		"realpath":             "realpath@@.*",
		"realpat[h]":           "realpath@@.*",
		"realpath@GLIBC_2.2.5": "realpath@GLIBC_2.2.5",
		"realpath@GLIBC_2.3":   "realpath@@.*",
		"realpath@@GLIBC_2.3":  "realpath@@.*",
		"realpath@*":           "realpath@.*",
		"pthread_cond_wait":    "pthread_cond_wait@@.*",
		"memcpy":               "memcpy@@.*",
		"open64":               "open@@.*",
	})
	f := open(t, libc)
	if found := lookup(t, f, "memcpy"); len(found) != 1 || found[0].Kind != elfsym.IFunc {
		t.Errorf("memcpy is %+v, want one IFUNC", found)
	}
	if found := lookup(t, f, "memcpy@GLIBC_2.2.5"); len(found) != 1 || found[0].Kind != elfsym.Func || !found[0].Hidden {
		t.Errorf("the old memcpy is %+v, want one hidden function", found)
	}
	for _, name := range []string{"open", "malloc", "free"} {
		if at, _ := f.FunctionAt(lookup(t, f, name)[0].Address + 1); at.Name != name {
			t.Errorf("%s is best known as %s", name, at.Name)
		}
	}
	_, err := f.Lookup("realpath@GLIBC_9")
	wantError(t, err, "GLIBC_2.2.5, GLIBC_2.3")
}

func TestNamesInCXX(t *testing.T) {
	checkNames(t, cxx.Path(t), cxx.Path(t), map[string]string{
		"shop::price":      "_ZN4shop5priceE.*",
		"shop::price(int)": "_ZN4shop5priceEi",
		"_ZN4shop5priceEd": "_ZN4shop5priceEd",
		"_ZN4shop5price*":  "_ZN4shop5priceE.*",
		"shop::price(char const*, unsigned long)": "_ZN4shop5priceEPKcm",
		"shop::price(char const *,unsigned long)": "_ZN4shop5priceEPKcm",
		"shop::label":               "_ZN4shop5labelB5cxx11Ev",
		"shop::twice":               "_ZN4shop5twice.*",
		"shop::twice<long>":         "_ZN4shop5twiceIl.*",
		"shop::twice(int)":          "_ZN4shop5twiceIi.*",
		"shop::Box::put":            "_ZN4shop3Box.*",
		"shop::Box<char>::put":      "_ZN4shop3BoxIc.*",
		"shop::Cart::Cart":          "_ZN4shop4CartC.Ev",
		"shop::Cart::~Cart":         "_ZN4shop4CartD.Ev",
		"shop::Cart::total()":       "_ZNK4shop4Cart5totalEv",
		"shop::Cart::total() const": "_ZNK4shop4Cart5totalEv",
		"shop::Cart::operator+":     "_ZN4shop4CartplEi",
		"shop::Cart::operator*":     "_ZN4shop4CartmlEi",
		"shop::Cart::operator()":    "_ZN4shop4CartclEi",
		"shop::Cart::operator[]":    "_ZN4shop4CartixEi",
		"shop::Cart::operator<<":    "_ZN4shop4CartlsI.*",
		"shop::risky":               "_ZN4shop5riskyEi",
		"shop::risky(int).cold":     `_ZN4shop5riskyEi\.cold`,
		"unnamed":                   "_ZN12_GLOBAL__N_17unnamedEv",
		"shop::Cart::*":             "_ZNK?4shop4Cart.*",
		"*::p*":                     "_ZN4shop5priceE.*|_ZN4shop3Box.*",
	})
	f := open(t, cxx.Path(t))
	_, err := f.Lookup("shop::price(char*, unsigned long)")
	wantError(t, err, "no function named", "shop::price(char const*, unsigned long)")
	_, err = f.Lookup("price")
	wantError(t, err, "did you mean shop::price")
}

// Whatever nm -C prints for a function must find it, and so must the name that we print.
func TestEveryNameInLibstdcxxIsFound(t *testing.T) {
	path := systemFile(t, "libstdc++")
	f := open(t, path)
	finds := func(name string, at elfsym.Address) bool {
		found, _ := f.Named(name)
		return slices.ContainsFunc(found, func(s elfsym.Symbol) bool { return s.Address == at })
	}
	functions, _ := f.Functions()
	for i := 0; i < len(functions); i += 7 {
		if fn := functions[i]; !finds(fn.Name+"@"+fn.Version, fn.Address) {
			t.Errorf("%s (%s) is not found by its own name", fn.Name, fn.Linkage)
		}
	}
	for i, line := range strings.Split(run(t, "nm", "-DC", "--defined-only", path), "\n") {
		if fields := strings.SplitN(line, " ", 3); i%7 == 0 && len(fields) == 3 && strings.Contains("TW", fields[1]) {
			if !finds(fields[2], elfsym.Address(hex(t, fields[0]))) {
				t.Errorf("nm's %s is not found", fields[2])
			}
		}
	}
}

func TestNamesInRust(t *testing.T) {
	for scheme, flags := range map[string][]string{"legacy": nil, "v0": {"-Csymbol-mangling-version=v0"}} {
		t.Run(scheme, func(t *testing.T) {
			path := testkit.Rust("testdata/names.rs", append(flags, "-Cprefer-dynamic")...).Path(t)
			checkNames(t, path, path, map[string]string{
				"names::main":                                       "_.*5names4main.*",
				"names::shop::Cart::total":                          ".*4Cart5total.*",
				"names::shop::Cart::price":                          ".*5price.*",
				"<names::shop::Cart as names::shop::Priced>::price": ".*5price.*",
				"names::shop::widen":                                ".*5widen.*",
				"names::shop::*":                                    ".*(5widen|5price|5total).*",
				"main":                                              "main",
			})
			f := open(t, path)
			instances := lookup(t, f, "names::shop::widen")
			if len(instances) != 2 {
				t.Fatalf("got %+v, want two instantiations", instances)
			}
			one := instances[0].Name
			if linkage := instances[0].Linkage; strings.HasPrefix(linkage, "_ZN") {
				one += "::" + linkage[len(linkage)-18:len(linkage)-1]
			}
			wantAddresses(t, f, one, []elfsym.Address{instances[0].Address})
		})
	}
}

func TestMissingNamesAreExplained(t *testing.T) {
	stripped := plainWith("-s", "-Wl,--build-id=0x0123456789abcdef").Path(t)
	for _, c := range []struct{ path, name, want string }{
		{plain.Path(t), "worq", "did you mean work"},
		{plain.Path(t), "counter", "is a variable"},
		{plain.Path(t), "zz*", "no function matching"},
		{systemFile(t, "bash"), "malloc", "libc.so.6 defines"},
		{plainWith("-fno-pie", "-no-pie").Path(t), "puts", "libc.so.6 defines"}, // its value is a PLT stub
		{cxx.Path(t), "operator new", "libstdc++.so.6 defines"},
		{stripped, "work", "build id 0123456789abcdef"},
	} {
		_, err := open(t, c.path).Lookup(c.name)
		wantError(t, err, c.want)
		if !errors.Is(err, elfsym.ErrNotFound) {
			t.Errorf("%v is not ErrNotFound", err)
		}
	}
}
