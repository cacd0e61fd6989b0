package compile

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var (
	displacedC    = testkit.Clang("testdata/displaced.c", "-g", "-O2")
	displacedRust = map[string]*testkit.Fixture{
		"from SP":                testkit.Rust("testdata/displaced.rs", "-g", "-O"),
		"from the frame pointer": testkit.Rust("testdata/displaced.rs", "-g", "-O", "-Cforce-frame-pointers=yes"),
	}
)

func TestRustParametersAfterAConstantOne(t *testing.T) {
	for build, fixture := range displacedRust {
		for _, c := range []struct{ function, arg, want string }{
			{"stored", "limit", ""},
			{"stored", "n", "n=%di:u64"},
			{"stored", "m", "m=%si:s32"},
			{"loaded_later", "limit", ""},
			{"loaded_later", "n", "n=%di:u64"},
			{"comes_last", "n", "n=%di:u64"},
			{"comes_last", "limit", ""},
			{"on_stack", "n=len(c)", "n=%r9:u64"},
			{"on_stack", "limit", ""},
			{"on_stack", "n", ""},
			{"all_on_stack", "m", "m=+8(%sp):u8"},
			{"all_on_stack", "n", "n=+16(%sp):u64"},
			{"swaps", "n", "n=%di:u64"},
			{"swaps", "m", "m=%si:u64"},
		} {
			w := entryWithCode(t, fixture, "displaced::"+c.function)
			if got := spelled(mustCompile(t, Args, w, Request{Args: []string{c.arg}})); got != c.want {
				t.Errorf("%s, %s of %s is %q, want %q", build, c.arg, c.function, got, c.want)
			}
		}
	}
}

func TestCParametersAfterAConstantOne(t *testing.T) {
	want := map[string]string{"amd64": "n=%di:s64 m=%si:s64", "arm64": "n=%x0:s64 m=%x1:s64"}[testkit.Arch()]
	w := entryWithCode(t, displacedC, "stored")
	if got := spelled(mustCompile(t, Args, w, Request{Args: []string{"n", "m"}})); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestParameterBetweenAConstantAndAStruct(t *testing.T) {
	want := map[string]string{"amd64": "n=%di:s64", "arm64": "n=%x0:s64"}[testkit.Arch()]
	w := entryWithCode(t, displacedC, "before_struct")
	if got := spelled(mustCompile(t, Args, w, Request{Args: []string{"k", "n"}})); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestStackParameterThatIsReadLate(t *testing.T) {
	want := map[string]string{"amd64": "last=+24(%sp):s64", "arm64": "last=+0(%sp):s64"}[testkit.Arch()]
	w := entryWithCode(t, displacedC, "late")
	if got := spelled(mustCompile(t, Args, w, Request{Args: []string{"last"}})); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNegativeIndexOfAStringIsRefused(t *testing.T) {
	w := entryWithCode(t, displacedRust["from SP"], "displaced::on_stack")
	if _, err := Args(w, Request{Args: []string{"a[-1]"}}); err == nil || !strings.Contains(err.Error(), "count from 0") {
		t.Errorf("got %v", err)
	}
}
