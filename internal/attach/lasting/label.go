package lasting

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/tracefs"
)

// label is what the kernel's listing cannot say about one of our probes. It is
// stored in the kernel all the same, as the immediate strings of a probe in a
// companion event that is never enabled, so it lives as long as the probe does.
//
// The strings, joined, are unpadded base64url of labelMagic and NUL-separated KEY=VALUE fields.
type label struct {
	event      tracefs.Event
	path, name string
	identity   identity
	// instance is where the probe was added, and ownsInstance that adding created it.
	instance     string
	ownsInstance bool
	// leaves marks a p: probe on an instruction that leaves the function.
	leaves bool
	// tailJump says that the instruction is a jump to another function, so the function has yet to return.
	tailJump bool
	// approximate marks a probe whose hits are not known to equal calls.
	approximate bool
	// unguarded says that the user wanted no guard.
	unguarded bool
	filter    string
}

const (
	labelMagic      = "uprobe1\x00"
	companionSuffix = "_meta"
	// A chunk with its quoting is the kernel's longest argument, and maxChunks of them fit a line.
	chunkLength = 60
	maxChunks   = 50
	chunkBytes  = chunkLength * 3 / 4
)

func (l label) encode() ([]byte, error) {
	data := labelMagic + strings.Join([]string{
		"e=" + l.event.String(), "p=" + l.path,
		"d=" + l.identity.stamp.inode, "v=" + l.identity.stamp.version, "c=" + l.identity.stamp.changeTime,
		"h=" + l.identity.digest,
		"i=" + l.instance, "w=" + l.filter,
		"o=" + flag(l.ownsInstance), "x=" + flag(l.leaves), "a=" + flag(l.approximate), "u=" + flag(l.unguarded),
		"t=" + flag(l.tailJump),
		"f=",
	}, "\x00")
	room := maxChunks*chunkBytes - len(data)
	if room < min(len(l.name), tracefs.MaxName) {
		return nil, fmt.Errorf("the path and filter are too long to keep in the kernel, "+
			"which has room for about %d bytes", maxChunks*chunkBytes)
	}
	return []byte(data + l.name[:min(len(l.name), room)]), nil
}

func flag(set bool) string {
	if set {
		return "1"
	}
	return ""
}

// companions returns a companion probe, in the given event, for each probe and its label.
func companions(event tracefs.Event, probes []tracefs.Probe, labels []label) ([]tracefs.Probe, error) {
	encoded, chunks := make([][]byte, len(labels)), 0
	for i, l := range labels {
		var err error
		if encoded[i], err = l.encode(); err != nil {
			return nil, err
		}
		chunks = max(chunks, (len(encoded[i])+chunkBytes-1)/chunkBytes)
	}
	result := make([]tracefs.Probe, len(probes))
	for i, p := range probes {
		// Probes of one event need the same number of arguments.
		padded := append(encoded[i], make([]byte, chunks*chunkBytes-len(encoded[i]))...) //nolint:gocritic // not used again
		result[i] = tracefs.Probe{Event: event, Path: p.Path, Offset: p.Offset, RefCounter: p.RefCounter}
		for chunk := range slices.Chunk(padded, chunkBytes) {
			result[i].Args = append(result[i].Args, tracefs.Arg{
				Name: "m" + strconv.Itoa(len(result[i].Args)), Fetch: `\"` + base64.RawURLEncoding.EncodeToString(chunk) + `"`,
			})
		}
	}
	return result, nil
}

// companionEvent is in a group of its own, so that enabling the probe's group leaves it off.
// Each attempt gives another name.
func companionEvent(first tracefs.Probe, l label, attempt int) tracefs.Event {
	sum := sha256.Sum256(fmt.Append(nil, first, l, attempt))
	group := l.event.Group
	return tracefs.Event{
		Group: group[:min(len(group), tracefs.MaxName-len(companionSuffix))] + companionSuffix,
		Name:  "about_" + hex.EncodeToString(sum[:6]),
	}
}

// readLabel returns the label that p holds, if it is a companion.
func readLabel(p tracefs.Probe) (l label, ok bool) {
	if !strings.HasSuffix(p.Event.Group, companionSuffix) {
		return l, false
	}
	var joined strings.Builder
	for _, arg := range p.Args {
		joined.WriteString(strings.Trim(arg.Fetch, `\"`))
	}
	data, err := base64.RawURLEncoding.DecodeString(joined.String())
	body, isLabel := strings.CutPrefix(string(data), labelMagic)
	fields := map[string]string{}
	for field := range strings.SplitSeq(body, "\x00") {
		key, value, _ := strings.Cut(field, "=")
		fields[key] = value
	}
	event, eventErr := tracefs.ParseEvent(fields["e"])
	return label{
		event: event, path: fields["p"], name: fields["f"],
		identity: identity{stamp{fields["d"], fields["v"], fields["c"]}, fields["h"]},
		instance: fields["i"], filter: fields["w"],
		ownsInstance: fields["o"] != "", leaves: fields["x"] != "",
		approximate: fields["a"] != "", unguarded: fields["u"] != "",
		tailJump: fields["t"] != "",
	}, isLabel && cmp.Or(err, eventErr) == nil
}
