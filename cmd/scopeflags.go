package cmd

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"github.com/uprobe/uprobe/internal/model"
)

// maxIDs bounds -p and --tid. A cgroup or a parent suits larger numbers.
const maxIDs = 4096

// bindWhom binds the flags that choose among the running processes. [model.Scope.Check] checks how they combine.
func bindWhom(c *cobra.Command, scope *model.Scope) {
	flags := c.Flags()
	flags.VarP(idList{&scope.Pids}, "pid", "p", "trace only the processes `PID[,PID...]` and their descendants, present and future")
	flags.BoolVar(&scope.NoChildren, "no-children", false, "with -p or a command, leave out the descendants")
	flags.Var(idList{&scope.Tids}, "tid", "trace only the threads `TID[,TID...]`")
	flags.Var(nonEmpty{&scope.Comm}, "comm", "trace only threads whose names match `GLOB`, present and future")
	flags.Var(nonEmpty{&scope.Cgroup}, "cgroup", "trace only what runs in the v2 cgroup `PATH` or below it")
}

// bindOneProcess binds -p for a verb that asks a process which file is meant.
func bindOneProcess(c *cobra.Command, scope *model.Scope, usage string) {
	c.Flags().VarP(oneID{&scope.Pids}, "pid", "p", usage)
}

// typedPids returns the processes of -p, and none for a verb without it.
func typedPids(c *cobra.Command) []int {
	flag := c.Flags().Lookup("pid")
	if flag == nil {
		return nil
	}
	pids, _ := parseIDs(flag.Value.String()) // a flag that was not given has none
	return pids
}

// parseIDs also takes blanks between the ids, as pidof and pgrep print them.
func parseIDs(typed string) (ids []int, err error) {
	errNotIDs := errors.New("give a positive id, or several with commas between them")
	for word := range strings.FieldsFuncSeq(typed, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		id, err := strconv.ParseInt(word, 10, 32)
		if err != nil || id <= 0 {
			return nil, errNotIDs
		}
		ids = append(ids, int(id))
	}
	if len(ids) == 0 {
		return nil, errNotIDs
	}
	return ids, nil
}

// idList is a flag for the ids of processes or threads. It can be repeated.
type idList struct{ ids *[]int }

func (l idList) Type() string              { return "ids" }
func (l idList) String() string            { return strings.Join(l.GetSlice(), ",") }
func (l idList) Append(typed string) error { return l.Set(typed) }

func (l idList) Set(typed string) error {
	ids, err := parseIDs(typed)
	if len(*l.ids)+len(ids) > maxIDs {
		return fmt.Errorf("the limit is %d ids", maxIDs)
	}
	*l.ids = append(*l.ids, ids...)
	return err
}

func (l idList) Replace(typed []string) error {
	*l.ids = nil
	return l.Set(strings.Join(typed, ","))
}

func (l idList) GetSlice() (words []string) {
	for _, id := range *l.ids {
		words = append(words, strconv.Itoa(id))
	}
	return words
}

// oneID is a flag for the id of one process.
type oneID struct{ ids *[]int }

func (o oneID) Type() string   { return "id" }
func (o oneID) String() string { return idList(o).String() }

func (o oneID) Set(typed string) (err error) {
	*o.ids, err = parseIDs(typed)
	if err != nil || len(*o.ids) > 1 {
		return errors.New("give one positive process id")
	}
	return nil
}

// nonEmpty is a text flag that refuses "", which would widen a scope to every process when a variable is unset.
type nonEmpty struct{ value *string }

func (n nonEmpty) Type() string   { return "string" }
func (n nonEmpty) String() string { return *n.value }

func (n nonEmpty) Set(typed string) error {
	if typed == "" {
		return errors.New("it cannot be empty")
	}
	*n.value = typed
	return nil
}
