package pack

import (
	"testing"

	"github.com/uprobe/uprobe/internal/model"
)

func TestLegendSaysWhatEachGuardDecides(t *testing.T) {
	for role, want := range map[model.Role]string{
		model.RoleExit: "v0 = whether the jump leaves",
		model.RoleJump: "v0 = whether the jump leaves",
		model.RoleLoop: "v0 = whether the loop goes round again",
		model.RoleHit:  "v0 = whether the branch enters the inlined copy",
	} {
		if got := slotMeanings(&model.Probe{Role: role, GuardField: "v0"}); got != want {
			t.Errorf("%s: got %q, want %q", role, got, want)
		}
	}
}
