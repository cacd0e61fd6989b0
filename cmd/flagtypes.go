package cmd

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// positiveDuration is a flag that is 0 only when it was not given.
type positiveDuration time.Duration

func bindDuration(c *cobra.Command, d *time.Duration) {
	c.Flags().VarP((*positiveDuration)(d), "duration", "d", "stop after `DURATION`, such as 10s")
}

func (d *positiveDuration) Type() string { return "duration" }

func (d *positiveDuration) String() string {
	if *d == 0 {
		return ""
	}
	return time.Duration(*d).String()
}

func (d *positiveDuration) Set(s string) error {
	parsed, err := time.ParseDuration(s)
	if err != nil || parsed <= 0 {
		return errors.New("give a positive time with its unit, such as 500ms, 10s or 2m")
	}
	*d = positiveDuration(parsed)
	return nil
}

// kilobytes is a size flag. A bare number is in KiB, as in buffer_size_kb.
type kilobytes int

func (k *kilobytes) Type() string { return "SIZE" }

func (k *kilobytes) String() string {
	if *k == 0 {
		return ""
	}
	return strconv.Itoa(int(*k)) + "K"
}

func (k *kilobytes) Set(s string) error {
	if !k.parse(s, 1<<20) {
		return errors.New("give a size from 4K to 1G")
	}
	return nil
}

func (k *kilobytes) parse(s string, most uint64) (ok bool) {
	const least = 4
	digits := strings.TrimRight(s, "KMGkmgiBb")
	unit, known := map[string]uint64{"": 1, "K": 1, "M": 1 << 10, "G": 1 << 20}[strings.TrimSuffix(strings.TrimSuffix(strings.ToUpper(s[len(digits):]), "B"), "I")]
	n, err := strconv.ParseUint(digits, 10, 32)
	if err != nil || !known || strings.EqualFold(s[len(digits):], "b") || n*unit < least || n*unit > most {
		return false
	}
	*k = kilobytes(n * unit)
	return true
}

// stackSize is the size flag of a stack's copy.
type stackSize struct{ kilobytes }

func (k *stackSize) Set(s string) error {
	if !k.parse(s, 64) {
		return errors.New("give a size from 4K to 64K, which is all that the kernel will copy")
	}
	return nil
}

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	allowed []string
}

func choiceOf[T ~string](value *T, allowed ...T) choice[T] {
	c := choice[T]{value: value}
	for _, word := range allowed {
		c.allowed = append(c.allowed, string(word))
	}
	return c
}

func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return strings.Join(c.allowed, "|") }

func (c choice[T]) Set(word string) error {
	if !slices.Contains(c.allowed, word) {
		return errors.New("choose one of " + strings.Join(c.allowed, ", "))
	}
	*c.value = T(word)
	return nil
}
