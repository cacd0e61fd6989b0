package view

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/model"
	"github.com/uprobe/uprobe/internal/model/value"
	"github.com/uprobe/uprobe/internal/text"
)

// What [Options.By] can name besides a value. A value of the same name is reached as args.NAME.
const (
	ByCaller = "caller"
	ByTid    = "tid"
	ByPid    = "pid"
	ByComm   = "comm"

	byResult    = "ret"
	valuePrefix = "args."
	// absentLabel stands for a key that a site does not have.
	absentLabel = "-"
	// noResult is the key of a call that is grouped by a result, and is untimed or unfinished.
	noResult = "no result"
)

// ByValue returns the name of the value that an [Options.By] needs, or "" if it needs none.
func ByValue(by string) string {
	if slices.Contains([]string{ByCaller, ByTid, ByPid, ByComm}, by) {
		return ""
	}
	return strings.TrimPrefix(by, valuePrefix)
}

// keyer says which row of its function an event belongs to. In JSON a key is that row's own members.
type keyer struct {
	by, name string
	json     bool
	// index is the value's place in each site, or -1.
	index []int
	// inResults says that only the exits of calls have it.
	inResults bool
	// isResult says that some function returns it.
	isResult bool
}

func newKeyer(table *model.Table, options Options) (*keyer, error) {
	k := &keyer{by: options.By, name: ByValue(options.By), json: options.JSON}
	if k.name == "" {
		k.inResults = k.by == ByCaller && table.Calls &&
			!slices.ContainsFunc(table.Probes, func(s model.Probe) bool { return s.Role == model.RoleEntry && s.Caller != "" })
		return k, nil
	}
	var names []string
	var found bool
	k.inResults = true
	for i := range table.Probes {
		site, index := &table.Probes[i], -1
		for j := range site.Values {
			name := site.Values[j].Name
			if site.Leaves() && len(site.Values) == 1 && (name == "" || k.name == byResult) {
				name = byResult
			}
			if name == k.name && !site.Tail {
				index, found = j, true
				k.isResult = k.isResult || site.Leaves()
				k.inResults = k.inResults && site.Role == model.RoleExit
			}
			names = append(names, name)
		}
		k.index = append(k.index, index)
	}
	if found {
		return k, nil
	}
	const mostListed = 20
	slices.Sort(names)
	names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
	names = append([]string{ByCaller, ByTid, ByPid, ByComm}, names[:min(len(names), mostListed)]...)
	return nil, fmt.Errorf("these events have no value %q; --by takes %s", k.name, strings.Join(names, ", "))
}

func (k *keyer) title() string {
	if k.name != "" {
		return k.name
	}
	return strings.ToUpper(k.by)
}

// appendKey takes a hit, or the two ends of a call. exit may be nil.
func (k *keyer) appendKey(dst []byte, hit, exit *model.Hit) []byte {
	if k.json {
		return k.appendJSON(dst, hit, exit)
	}
	switch k.by {
	case ByTid:
		return strconv.AppendInt(dst, int64(hit.Tid), 10)
	case ByComm:
		return text.AppendEscaped(dst, hit.Comm())
	case ByPid:
		if hit.Pid != 0 {
			return strconv.AppendInt(dst, int64(hit.Pid), 10)
		}
	case ByCaller:
		if hit.Caller.Address != 0 {
			return appendFrame(dst, hit.Caller)
		}
	default:
		if holder := k.holder(hit, exit); holder != nil {
			return holder.Probe.Values[k.index[holder.ProbeID]].AppendText(dst, &holder.Slots)
		}
		if k.lacksResult(hit, exit) {
			return append(dst, "<"+noResult+">"...)
		}
	}
	return append(dst, absentLabel...)
}

// lacksResult reports an event that would have had the value, if its return had been seen.
func (k *keyer) lacksResult(hit, exit *model.Hit) bool {
	return k.isResult && (hit.Probe.Tail || hit.Probe.Role == model.RoleEntry && exit == nil)
}

func (k *keyer) holder(hit, exit *model.Hit) *model.Hit {
	switch {
	case k.index[hit.ProbeID] >= 0:
		return hit
	case exit != nil && k.index[exit.ProbeID] >= 0:
		return exit
	}
	return nil
}

func (k *keyer) appendJSON(dst []byte, hit, exit *model.Hit) []byte {
	switch k.by {
	case ByTid:
		return strconv.AppendInt(append(dst, `,"tid":`...), int64(hit.Tid), 10)
	case ByComm:
		return text.AppendJSON(append(dst, `,"comm":`...), hit.Comm())
	case ByPid:
		return appendKnown(append(dst, `,"pid":`...), int64(hit.Pid), hit.Pid != 0)
	case ByCaller:
		return appendCallerJSON(dst, hit)
	}
	if k.name == byResult {
		dst = append(dst, `,"ret":`...)
	} else {
		dst = append(text.AppendJSON(append(dst, `,"args":{`...), k.name), ':')
	}
	var v *value.Value
	holder := k.holder(hit, exit)
	if holder == nil {
		dst = append(dst, "null"...)
	} else {
		v = &holder.Probe.Values[k.index[holder.ProbeID]]
		dst = v.AppendJSON(dst, &holder.Slots)
	}
	if k.name != byResult {
		dst = append(dst, '}')
	}
	dst = append(dst, `,"arg_status":{`...)
	switch {
	case holder == nil && k.lacksResult(hit, exit):
		return append(appendStatus(dst, k.name, noResult), '}')
	case holder == nil:
		return append(appendStatus(dst, k.name, "not at this site"), '}')
	}
	return append(v.AppendStatusJSON(dst, k.name, &holder.Slots), '}')
}
