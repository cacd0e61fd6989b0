//go:build !amd64

package longnop

// TrialMain fails, as only x86-64 has the nop.
func TrialMain([]string) int { return 1 }
