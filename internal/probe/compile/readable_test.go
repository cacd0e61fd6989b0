package compile

import "testing"

func TestTheKernelAloneTestsOnlyAnUntypedByte(t *testing.T) {
	for name, allowed := range map[string]bool{"matches": true, "fails": false} {
		results := mustCompile(t, Results, entryWithCode(t, untypedResults, name), Request{Filter: "ret == 0"})
		if _, err := results.ReadableFilter(); (err == nil) != allowed {
			t.Errorf("the filter of %s gave %v", name, err)
		}
	}
}
