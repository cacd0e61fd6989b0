package export

import (
	"bufio"
	"fmt"
	"io"
	"testing"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
	"github.com/uprobe/uprobe/internal/analyze/pipeline"
)

func grouped(by []string, sum string) *script {
	s := nested()
	s.grouping = aggregate.Grouping{By: by, Sum: sum}
	return s
}

func TestKeysAreOutermostFramesAndSumsAreWeights(t *testing.T) {
	content, _ := grouped([]string{"tid"}, "n").export(t, Folded)
	wantEqual(t, content, "tid=100;outer 5\ntid=100;outer;ns::inner 2\ntid=101;ns::inner 3\n")

	// A call goes under its own key, even inside one that has another.
	content, _ = grouped([]string{"n"}, "n").export(t, Folded)
	wantEqual(t, content, "n=1;outer 1\nn=2;ns::inner 2\nn=3;ns::inner 3\nn=4;outer 4\n")
}

func TestSumsThatAFormatCannotShowAreOwnedUpTo(t *testing.T) {
	s := grouped(nil, "ret")
	content, stderr := s.export(t, Folded)
	wantEqual(t, content, "ns::inner 30\nouter 10\n")
	wantText(t, stderr, "--sum left out 1 event whose ret is not known", "The sums of 1 path, -20 in all, are left out")
	wantText(t, consume(t, "go", "tool", "pprof", "-traces", s.file(t, Pprof)), "Type: ret", "-20 ns::inner\nouter\n")
}

func TestAFlameGraphIsNotSplitByResults(t *testing.T) {
	s := grouped([]string{"ret"}, "")
	_, err := pipeline.New(s.table, s.names, New(bufio.NewWriter(io.Discard), Options{Format: Folded, Grouping: s.grouping}), 0)
	wantText(t, fmt.Sprint(err), "cannot be split by ret")
}
