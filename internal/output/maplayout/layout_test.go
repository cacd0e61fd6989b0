package maplayout

import (
	"encoding/hex"
	"encoding/json"
	"strings"
	"testing"

	"golang.org/x/sys/cpu"
)

func fit(text string, size int) (*Schema, error) {
	spec, err := Parse(text)
	if err != nil {
		return nil, err
	}
	return spec.Fit("value", size)
}

func mustFit(t *testing.T, text, digits string) (*Schema, []byte) {
	t.Helper()
	if cpu.IsBigEndian {
		t.Skip("the data is little-endian")
	}
	data, err := hex.DecodeString(strings.ReplaceAll(digits, " ", ""))
	if err != nil {
		t.Fatal(err)
	}
	layout, err := fit(text, len(data))
	if err != nil {
		t.Fatal(err)
	}
	return layout, data
}

func TestDecode(t *testing.T) {
	for _, c := range []struct{ layout, data, text, json string }{
		{"u32", "58779f01", "27227992", "27227992"},
		{"u64", "8157a6b393030000", "3932909098881", "3932909098881"},
		{"pid", "58779f01", "27227992 (too large for a pid)", "27227992"},
		{"ktime", "ffffffffffffffff", "18446744073709551615 (in the future)", "18446744073709551615"},
		{"s8,x16", "fe 00 3412", "{-2, 0x1234}", `[-2,"0x1234"]`},
		{"s8,x16", "fe 3412", "{-2, 0x1234}", `[-2,"0x1234"]`},
		{"ipv4, port=be16", "0a000001 01bb 0000", "{10.0.0.1, port=443}", `{"0":"10.0.0.1","port":443}`},
		{"errno,duration", "eaffffff 00000000 40420f0000000000", "{-22 (EINVAL), 1000000 (1.00ms)}", "[-22,1000000]"},
		{"name:string,u16", "1b5bff00 4141 0700", `{name="\x1b[\xff", 7}`, `{"name":"\u001b[\\xff","1":7}`},
		{"n=u8[2],pad1,hex", "0102ffabcd", "{n0=1, n1=2, abcd}", `{"n0":1,"n1":2,"2":"abcd"}`},
		{"mac,char[2]", "0200000000ff6869", `{02:00:00:00:00:ff, "hi"}`, `["02:00:00:00:00:ff","hi"]`},
	} {
		layout, data := mustFit(t, c.layout, c.data)
		if text, json := string(layout.Append(nil, data, Text)), string(layout.Append(nil, data, JSON)); text != c.text || json != c.json {
			t.Errorf("%s: got %s and %s, want %s and %s", c.layout, text, json, c.text, c.json)
		}
	}
}

func TestBadLayouts(t *testing.T) {
	for layout, want := range map[string]string{
		"u32":           `"u32" has 4 bytes, but the map's values have 8`,
		"u8,u64":        "9 bytes (16 with C's padding), but the map's values have 8",
		"u64,string":    "9 bytes",
		"u63":           "did you mean",
		"u32,":          `no type ""`,
		"u8[0]":         "needs a count",
		"u8[8":          "needs a count",
		"u8[16000000]":  "4096 fields",
		"str,hex":       "only one field",
		"a=u32,a=u32":   `called "a"`,
		"str9999999999": "needs a count",
	} {
		if _, err := fit(layout, 8); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", layout, err, want)
		}
	}
}

func TestSumsAreExact(t *testing.T) {
	layout, data := mustFit(t, "u64,s8,u8,ktime", "ffffffffffffffff 80 ff 0500000000000000")
	if got, want := string(layout.AppendSum(nil, [][]byte{data, data}, JSON)), "[36893488147419103230,-256,510,5]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if layout, _ := mustFit(t, "ipv4", "00000000"); layout.CheckSummable() == nil {
		t.Error("addresses can be summed")
	}
	if _, err := Counters(12); err == nil {
		t.Error("12 bytes passed for counters")
	}
}

func TestEncode(t *testing.T) {
	layout, want := mustFit(t, "ipv4,be16,s8,str4,u32", "0a000001 01bb ff 68690000 00 10000000")
	if got, err := layout.Encode("10.0.0.1, 443,-1,hi,0x10"); err != nil || string(got) != string(want) {
		t.Errorf("got %x, %v", got, err)
	}
	for _, bad := range []string{"10.0.0.1", "::1,1,1,a,1", "10.0.0.1,65536,1,a,1", "10.0.0.1,1,128,a,1", "10.0.0.1,1,1,hello,1"} {
		if got, err := layout.Encode(bad); err == nil {
			t.Errorf("%s gave %x", bad, got)
		}
	}
}

func FuzzLayout(f *testing.F) {
	f.Add("a=u8,str,\"=x32", []byte("0123456789ab"))
	f.Add("pad", []byte("0"))
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		layout, err := fit(text, len(data))
		if err != nil {
			return
		}
		_, _ = layout.Encode(string(data))
		if got := layout.Append(nil, data, JSON); !json.Valid(got) {
			t.Errorf("%q gave %s", text, got)
		}
	})
}
