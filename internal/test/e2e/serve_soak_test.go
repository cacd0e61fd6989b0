package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

// Short processes come and go, half of them dying inside a call, and the binary is replaced every 15 seconds.
func TestServeSoak(t *testing.T) {
	length, err := time.ParseDuration(os.Getenv("UPROBE_SOAK"))
	if err != nil {
		t.Skip("set UPROBE_SOAK=10m to run it")
	}
	testkit.NeedHostTracing(t)
	program := servedFirst.Copy(t)
	versions := []string{servedSecond.Path(t), servedFirst.Path(t)}
	s := startServe(t, program, "work", "jumper", "die", "loop", "main")
	const round, callsEach = 15 * time.Second, 20
	var resident, descriptors []float64
	processes := 0
	for i := range int(length / round) {
		for end := time.Now().Add(round); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
			_ = exec.Command(program, []string{"loop", "die"}[processes%2], fmt.Sprint(callsEach)).Run() // the counts show that it ran
			if processes++; processes%50 == 0 {
				s.scrape()
			}
		}
		page := s.await("uprobe_calls_total function=work", float64(processes*callsEach))
		resident, descriptors = append(resident, sumSeries(page, "process_resident_memory_bytes")/1e6), append(descriptors, sumSeries(page, "process_open_fds"))
		t.Logf("%v: %d processes, %.1f MB resident, %v descriptors", time.Duration(i+1)*round, processes, resident[i], descriptors[i])
		replaceFile(t, program, versions[i%2])
		s.await("uprobe_reattachments_total", float64(i+1))
	}
	for name, samples := range map[string][]float64{"resident memory": resident, "descriptors": descriptors} {
		half := len(samples) / 2
		if early, late := slices.Max(samples[:half]), slices.Max(samples[half:]); late > 1.15*early {
			t.Errorf("%s grew from %.1f to %.1f", name, early, late)
		}
	}
}
