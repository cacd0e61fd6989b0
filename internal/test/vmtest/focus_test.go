package main

import "testing"

func TestFocusedKernelChoosesItsTests(t *testing.T) {
	for _, c := range []struct {
		test, file, body string
		want             bool
	}{
		{"TestLiveFiveByteNopIsSpared", "a_test.go", "", true},
		{"TestLiveTailCallsAreTimed", "a_test.go", "", true},
		{"TestLiveFailuresLeaveNothing", "a_test.go", "", true},
		{"TestLiveKilledAtEveryStep", "cleanup_test.go", "", true},
		{"TestLiveRedZone", "a_test.go", `testkit.OnKernels(t, "6.18")`, true},
		{"TestLiveExports", "export_test.go", `testkit.OnKernels(t, "6.1")`, false},
	} {
		all := []suite{{tests: []string{c.test}, sources: map[string]testSource{c.test: {c.file, c.body}}}}
		if got := len(inFocus(all, "6.18")) == 1; got != c.want {
			t.Errorf("%s in %s: chosen is %v, want %v", c.test, c.file, got, c.want)
		}
		if all[0].tests[0] != c.test {
			t.Errorf("%s: the other kernels' list changed", c.test)
		}
	}
}
