package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

var numberedProgram = testkit.C("testdata/grouping/numbered.c", "-O2", "-g")

func TestLiveReportNamesParametersByNumber(t *testing.T) {
	testkit.NeedTracing(t)
	program, saved := numberedProgram.Copy(t), filepath.Join(t.TempDir(), "run")
	testkit.Uprobe(t, "record", program, "put", "-o", saved, "--", program).OK(t)
	for flags, want := range map[string]string{
		"--hist arg3":                      "",
		"--sum arg3":                       "5500",
		"--sum arg2:int":                   "-55",
		"--by arg1:cstring --sum arg7":     "even",
		"--by arg4 --filter arg3>500":      "0x4",
		`--filter arg1:cstring=="odd"`:     "5  put",
		"--by n=arg3:size_t --sum count":   "1000",
		"--filter arg2:int<-7 --hist arg3": "",
	} {
		live := testkit.Uprobe(t, strings.Fields("count "+program+" put "+flags+" -- "+program)...).OK(t).Stdout
		got := testkit.Uprobe(t, strings.Fields("report "+saved+" --view count "+flags)...).OK(t).Stdout
		if got != live || !strings.Contains(got, want) {
			t.Errorf("%s: want %q; the report has\n%sand the live run\n%s", flags, want, got, live)
		}
	}
	wantText(t, testkit.Uprobe(t, "report", saved, "--view", "count", "--by", "arg8").Stderr, `no value "arg8"`)
}
