package fetch

import "strings"

// tracefs forgets a call's entry, cannot add two values, and copies at most about 3 KB at a hit.
// The reads in this file are beyond it, so they are captured: made by a BPF program on the same instruction.

const (
	keptPrefix        = "entry("
	threadLocalPrefix = "tls("
)

// Kept returns, for use when a call returns, the word that an expression gave at the call's entry.
func Kept(word Expr) Expr { return Expr{Base: keptPrefix + word.String() + ")"} }

// ThreadLocal returns the thread pointer plus the word that an expression gave at the call's entry.
func ThreadLocal(offset Expr) Expr { return Expr{Base: threadLocalPrefix + offset.String() + ")"} }

// KeptWord returns what has to be read at the entry, if e starts from [Kept] or [ThreadLocal].
func (e Expr) KeptWord() (word Expr, ok bool) {
	if !e.IsKept() {
		return Expr{}, false
	}
	_, inner, _ := strings.Cut(e.Base, "(")
	return Parse(strings.TrimSuffix(inner, ")")), true
}

// IsKept reports whether e starts from [Kept] or [ThreadLocal].
func (e Expr) IsKept() bool { return strings.HasPrefix(e.Base, keptPrefix) || e.IsThreadLocal() }

// IsThreadLocal reports whether e starts from [ThreadLocal].
func (e Expr) IsThreadLocal() bool { return strings.HasPrefix(e.Base, threadLocalPrefix) }

// MaxBuffer is the most that is captured of one buffer. It is the size of a TLS record.
const MaxBuffer = 16 << 10

// Extent is memory whose length is known only at a hit. Its expressions are never rebased:
// the stack and instruction pointers in them are those at the site, wherever the probe is.
type Extent struct {
	// The memory starts at Address plus Offset.
	Address Expr
	Offset  int64
	Length  Number
	// Skip is how many of its first bytes to leave out, as another read has them.
	Skip int
}

// Number is Bits bits of a word, after a shift to the right and an addition. Without a Base, the word is 0.
type Number struct {
	From Expr
	// Size is how many bytes the last load of From reads, if it has one.
	Size        int
	Shift, Bits uint8
	Add         uint64
	Signed      bool
}

// IsCaptured reports a read that tracefs cannot make.
func (r Read) IsCaptured() bool { return r.Kind == Buffer || r.From.IsKept() }

// Exprs returns all that a read evaluates.
func (r Read) Exprs() []Expr {
	if r.Kind == Buffer {
		return []Expr{r.Extent.Address, r.Extent.Length.From}
	}
	return []Expr{r.From}
}

// KeptWords returns the words that some reads need from their call's entry, each once.
func KeptWords(reads []Read) (words []Expr) {
	seen := map[string]bool{}
	for _, read := range reads {
		for _, e := range read.Exprs() {
			word, kept := e.KeptWord()
			if kept && !seen[word.String()] {
				seen[word.String()] = true
				words = append(words, word)
			}
		}
	}
	return words
}
