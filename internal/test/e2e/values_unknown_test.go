package e2e

import (
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var goAssembly = map[string]*testkit.Fixture{
	"whole":    testkit.Go("testdata/values/assembly"),
	"stripped": testkit.Go("testdata/values/assembly", "-ldflags=-s -w"),
}

func TestLiveValuesOfGoAssembly(t *testing.T) {
	testkit.OnKernels(t, "arm64")
	testkit.NeedTracing(t)
	for build, fixture := range goAssembly {
		t.Run(build, func(t *testing.T) {
			program := fixture.Copy(t)
			flags := append(argFlags("a=arg1:long", "b=arg2:long"), "--ret", "long", "--", program)
			result := testkit.Uprobe(t, append([]string{"trace", program, "main.sum"}, flags...)...).OK(t)
			wantText(t, result.Stdout, "main.sum(a=3333, b=4444) = 7777")
		})
	}
}

func TestLiveValuesAsKeys(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := goAssembly["whole"].Copy(t)
	for key, want := range map[string]string{
		"ret2": `"args":{"ret2":true}`, "len(ret1)": `"args":{"len(ret1)":2}`, "arg1:string": `"args":{"arg1":"abcd"}`,
	} {
		wantText(t, testkit.Uprobe(t, "count", program, "main.clip", "--by", key, "--json", "--", program).OK(t).Stdout, want)
	}
}

var rustFutures = testkit.Rust("../../probe/compile/testdata/futures.rs", "--edition=2021", "-Cdebuginfo=1")

func TestLiveValuesOfUnknownType(t *testing.T) {
	testkit.OnKernels(t, "6.12")
	testkit.NeedTracing(t)
	program := rustFutures.Copy(t)
	shown := testkit.Uprobe(t, "trace", program, "futures::fetch", "futures::plain", "--return", "--", program).OK(t).Stdout
	wantText(t, shown, "futures::fetch (creating its future)(?)", "futures::plain(?) = raw(0xffffffff) ")
}
