package cmd

import (
	"fmt"
	"path"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
)

// bindSavedScope binds the parts of a scope that a saved run can tell.
func bindSavedScope(c *cobra.Command, scope *model.Scope) {
	flags := c.Flags()
	flags.VarP(idList{&scope.Pids}, "pid", "p", "show only the processes `PID[,PID...]` themselves, as descent is not saved")
	flags.Var(idList{&scope.Tids}, "tid", "show only the threads `TID[,TID...]`")
	flags.Var(nonEmpty{&scope.Comm}, "comm", "show only threads whose names match `GLOB`")
	flags.Var(nonEmpty{&scope.Cgroup}, "cgroup", "show only what ran in the v2 cgroup `PATH` or below it")
}

// savedScopeFilters returns the filters that keep a saved run to a scope.
func savedScopeFilters(scope model.Scope) (filters []string, err error) {
	if err := scope.Check(); err != nil {
		return nil, usageError{err}
	}
	if len(scope.Pids) > 0 {
		filters = append(filters, isAnyOf(value.Pid, scope.Pids))
	}
	if len(scope.Tids) > 0 {
		filters = append(filters, isAnyOf(value.Tid, scope.Tids))
	}
	if scope.Comm != "" {
		filters = append(filters, value.Comm+" ~ "+strconv.Quote(scope.CommGlob()))
	}
	return filters, nil
}

// savedCgroup returns the path that a recording has for a cgroup, which may be given as its folder in the usual place.
func savedCgroup(typed string) string {
	cleaned := path.Join("/", typed) + "/"
	return path.Join("/", strings.TrimPrefix(cleaned, "/sys/fs/cgroup/"))
}

func isAnyOf(fact string, ids []int) string {
	var tests []string
	for _, id := range ids {
		tests = append(tests, fmt.Sprintf("%s==%d", fact, id))
	}
	return strings.Join(tests, "||")
}
