package e2e

import (
	"strings"
	"testing"

	"github.com/uprobe/uprobe/internal/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

func TestHelpNeedsNoRoot(t *testing.T) {
	if got := testkit.UprobeAsUser(t, "--help").OK(t); !strings.Contains(got.Stdout, "Usage:") {
		t.Error(got)
	}
}
