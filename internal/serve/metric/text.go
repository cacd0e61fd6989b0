package metric

import (
	"bufio"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// ContentType names the format that [Write] writes, which every Prometheus reads.
const ContentType = "text/plain; version=0.0.4; charset=utf-8"

var (
	helpEscaper  = strings.NewReplacer(`\`, `\\`, "\n", `\n`)
	labelEscaper = strings.NewReplacer(`\`, `\\`, "\n", `\n`, `"`, `\"`)
)

// Write writes what [Registry.Gather] returned.
func Write(w io.Writer, samples []Sample) error {
	out := bufio.NewWriterSize(w, 32<<10)
	var family *Family
	for _, sample := range samples {
		if sample.family != family {
			family = sample.family
			fmt.Fprintf(out, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", family.name, helpEscaper.Replace(family.help), family.kind)
		}
		sample.write(out)
	}
	return out.Flush()
}

func (s Sample) write(out *bufio.Writer) {
	name := s.family.name
	var labels []string
	for _, i := range s.family.byName {
		labels = append(labels, s.family.labels[i]+`="`+labelEscaper.Replace(s.labels[i])+`"`)
	}
	if s.family.kind == Counter || s.family.kind == Gauge {
		writeLine(out, name, labels, s.value)
		return
	}
	if s.family.kind == Histogram {
		for _, bound := range slices.Sorted(maps.Keys(s.upTo)) {
			writeLine(out, name+"_bucket", append(labels, `le="`+spell(bound)+`"`), float64(s.upTo[bound]))
		}
		writeLine(out, name+"_bucket", append(labels, `le="+Inf"`), float64(s.count))
	}
	writeLine(out, name+"_sum", labels, s.value)
	writeLine(out, name+"_count", labels, float64(s.count))
}

func writeLine(out *bufio.Writer, name string, labels []string, value float64) {
	out.WriteString(name)
	if len(labels) > 0 {
		out.WriteString("{" + strings.Join(labels, ",") + "}")
	}
	out.WriteString(" " + spell(value) + "\n")
}

// spell must not change, as the spelling of a bound is part of its series' name.
func spell(value float64) string { return strconv.FormatFloat(value, 'g', -1, 64) }
