package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/analyze/aggregate"
)

// maxKeys is how many keys --by takes.
const maxKeys = 16

// keyList is --by, which takes a list and may be repeated.
type keyList []string

func (l *keyList) Type() string   { return "KEY" }
func (l *keyList) String() string { return strings.Join(*l, ",") }

func (l *keyList) Set(list string) error {
	keys := aggregate.SplitKeys(list)
	if slices.Contains(keys, "") {
		return errors.New("give keys with one comma between them, such as comm,caller")
	}
	if len(*l)+len(keys) > maxKeys {
		return fmt.Errorf("there can be at most %d keys", maxKeys)
	}
	*l = append(*l, keys...)
	return nil
}

// Append, Replace and GetSlice implement [pflag.SliceValue], which marks a flag that may be repeated.
func (l *keyList) Append(list string) error { return l.Set(list) }
func (l *keyList) GetSlice() []string       { return *l }

func (l *keyList) Replace(keys []string) error {
	*l = keys
	return nil
}
