package glob

import "testing"

func TestIs(t *testing.T) {
	for pattern, want := range map[string]bool{
		"main": false, "fn_*": true, "f?": true, "f[ab]": true, "operator[]": false,
		"main.(*T).M": false, "main.(*T).*": true, "main.(*).M": true, "main.(*T*).M": true,
		"f(char*)": false, "f(char**, int)": false, "f(*)": true, "f(int*": true,
	} {
		if got := Is(pattern); got != want {
			t.Errorf("Is(%q) = %v", pattern, got)
		}
	}
}
