package target

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/uprobe/uprobe/internal/model/diag"
)

const (
	maxListed = 8
	maxNotes  = 20
)

// notes gathers what the user should know, within bounds however many sites there are.
type notes struct {
	list    []string
	omitted int
	// topics are sentences that end in a list, in order of first use.
	topics []string
	items  map[string][]string
}

func (n *notes) addf(format string, args ...any) {
	switch note := fmt.Sprintf(format, args...); {
	case slices.Contains(n.list, note):
	case len(n.list) == maxNotes:
		n.omitted++
	default:
		n.list = append(n.list, note)
	}
}

// clone returns notes that can be added to and then thrown away.
func (n *notes) clone() *notes {
	return &notes{list: slices.Clip(n.list), omitted: n.omitted, topics: slices.Clip(n.topics), items: maps.Clone(n.items)}
}

// under adds an item to the list that follows topic.
func (n *notes) under(topic, item string) {
	items := n.items[topic]
	if items == nil {
		n.topics = append(n.topics, topic)
	}
	if n.items == nil {
		n.items = map[string][]string{}
	}
	if !slices.Contains(items[max(0, len(items)-maxListed):], item) {
		n.items[topic] = append(items, item)
	}
}

func (n *notes) diagnostics() diag.List {
	var all diag.List
	for _, note := range n.list {
		all = append(all, diag.Notef("%s", note))
	}
	if n.omitted > 0 {
		all = append(all, diag.Notef("%d more notes like these are left out; `uprobe offset` shows every site",
			n.omitted))
	}
	for _, topic := range n.topics {
		all = append(all, diag.Notef("%s: %s", topic, listSome(n.items[topic])))
	}
	return all
}

func listSome(items []string) string {
	if len(items) <= maxListed {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListed], ", "), len(items)-maxListed)
}
