package procs

import (
	"fmt"
	"os"
	"strings"
)

// IDs are the user and group ids of a process.
type IDs struct {
	RealUser, EffectiveUser, SavedUser    int
	RealGroup, EffectiveGroup, SavedGroup int
}

// IDsOf reads the ids of a process.
func IDsOf(pid int) (IDs, error) {
	status, err := os.ReadFile(procPath(pid, "status"))
	if err != nil {
		return IDs{}, err
	}
	var ids IDs
	_, users, _ := strings.Cut(string(status), "\nUid:")
	if _, err := fmt.Sscan(users, &ids.RealUser, &ids.EffectiveUser, &ids.SavedUser); err != nil {
		return IDs{}, fmt.Errorf("the user ids of process %d: %w", pid, err)
	}
	_, groups, _ := strings.Cut(users, "\nGid:")
	if _, err := fmt.Sscan(groups, &ids.RealGroup, &ids.EffectiveGroup, &ids.SavedGroup); err != nil {
		return IDs{}, fmt.Errorf("the group ids of process %d: %w", pid, err)
	}
	return ids, nil
}

// Differ reports whether an effective id is other than the real one. Any exec then leaves the process undumpable.
func (ids IDs) Differ() bool {
	return ids.EffectiveUser != ids.RealUser || ids.EffectiveGroup != ids.RealGroup
}

// MayChange reports whether the process can take other effective ids: it is root, or has others saved.
func (ids IDs) MayChange() bool {
	return ids.RealUser == 0 || ids.SavedUser != ids.RealUser || ids.SavedGroup != ids.RealGroup
}
