// Command summary runs go test with the given arguments, and ends by saying what was skipped and why.
package main

import (
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/test/testkit/testenv"
	"github.com/uprobe/uprobe/internal/test/testkit/verdict"
)

func main() {
	log.SetFlags(0)
	test := exec.Command("go", append([]string{"test", "-json"}, os.Args[1:]...)...)
	test.Stderr = os.Stderr
	events, err := test.StdoutPipe()
	if err == nil {
		err = test.Start()
	}
	if err != nil {
		log.Fatal(err)
	}
	counts := map[verdict.Outcome]int{}
	skipped := map[string][]string{}
	err = verdict.Read(events, func(r verdict.Result) {
		switch {
		case r.Outcome == verdict.Fail:
			fmt.Print(r.Output)
		case r.Test == "" && r.Outcome == verdict.Pass:
			fmt.Printf("ok   %s  %.1fs\n", r.Package, r.Seconds)
		case r.Test != "" && r.Outcome == verdict.Skip:
			reason := strings.TrimPrefix(r.Reason(), testenv.ExpectedSkip)
			skipped[reason] = append(skipped[reason], r.Test)
		}
		if r.Test != "" {
			counts[r.Outcome]++
		}
	})
	for _, reason := range slices.Sorted(maps.Keys(skipped)) {
		fmt.Printf("skipped %d (%s): %s\n", len(skipped[reason]), reason, sample(skipped[reason]))
	}
	fmt.Printf("%d passed, %d failed, %d skipped\n", counts[verdict.Pass], counts[verdict.Fail], counts[verdict.Skip])
	if err := errors.Join(err, test.Wait()); err != nil {
		log.Fatal("go test: ", err)
	}
}

func sample(names []string) string {
	const shown = 3
	if len(names) > shown {
		return strings.Join(names[:shown], ", ") + ", ..."
	}
	return strings.Join(names, ", ")
}
