package target

import (
	"errors"
	"strings"
	"testing"
)

func TestParseSite(t *testing.T) {
	for text, want := range map[string]siteSyntax{
		"main":               {form: formName, name: "main"},
		" main%return ":      {form: formName, name: "main", isReturn: true},
		"main+0x10":          {form: formNamePlus, name: "main", number: 16},
		"main+010":           {form: formNamePlus, name: "main", number: 10},
		"T::operator+":       {form: formName, name: "T::operator+"},
		"T::operator++4":     {form: formNamePlus, name: "T::operator+", number: 4},
		"usdt::f":            {form: formName, name: "usdt::f"},
		"a/b%2ev2.F":         {form: formName, name: "a/b%2ev2.F"},
		"src/file.c:42":      {form: formLine, name: "src/file.c", number: 42},
		"0x1EED0%return":     {form: formOffset, name: "0x1EED0", number: 0x1eed0, isReturn: true},
		"@0x41eed0":          {form: formAddress, name: "@0x41eed0", number: 0x41eed0},
		"usdt:python:gc__st": {form: formUSDT, provider: "python", name: "gc__st"},
	} {
		want.text = strings.TrimSuffix(strings.TrimSpace(text), "%return")
		if got, err := parseSite(text); err != nil || got != want {
			t.Errorf("%q: got %+v, %v; want %+v", text, got, err, want)
		}
	}
	for _, text := range []string{
		"", "%return", "0x", "0xg", "1234", "@", "@41eed0", "0x10000000000000000", "main+0xg", "main+1x", "+4", "main%ret",
		"main%return+4", "file.c:0", ":4", "file.c:99999999999", "file.c:4%return", "usdt:a", "usdt:a:b:c", "usdt:a:b%return", "a\x00",
	} {
		if got, err := parseSite(text); !errors.As(err, new(*SyntaxError)) {
			t.Errorf("%q: got %+v, %v; want a syntax error", text, got, err)
		}
	}
}

func FuzzTarget(f *testing.F) {
	for _, seed := range []string{"main", "w*%return", "main+4", "0x1040", "@0x1040", "plain.c:14", "usdt:*:[", "'work' # x", ":::", "a[", "\xff\xfe"} {
		f.Add(seed)
	}
	path := plain.Path(f)
	f.Fuzz(func(t *testing.T, site string) {
		if strings.ContainsAny(site, "\r\n") {
			return // a second line could name any file
		}
		r, err := newResolver(Options{})
		if err != nil {
			t.Fatal(err)
		}
		err = r.targetLines("list", strings.NewReader(path+":"+site))
		defer (&Set{files: r.finder.files}).Close()
		if err == nil && len(r.sites) == 0 {
			t.Error("no sites and no error")
		}
		for _, s := range r.sites {
			if offset, err := s.File.Offset(s.Address); err != nil || offset != s.Offset || s.Name == "" {
				t.Errorf("%+v has offset %v, %v", s, offset, err)
			}
		}
	})
}
