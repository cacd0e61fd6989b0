package learn

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/events"
	"github.com/uprobe/uprobe/internal/run/sample"
)

func bufferLesson(l *lab) []step {
	perCPU := fmt.Sprintf("per_cpu/cpu%d/", sample.CPU())
	rawPipe, textPipe := l.instance.Path(perCPU+"trace_pipe_raw"), l.instance.Path("trace_pipe")
	page := command{typed: "dd if=" + strings.TrimSpace(l.typed(" "+rawPipe)) + " bs=64k count=1 | od -Ad -tx1  # annotated", run: func() (string, error) {
		page, err := drain(rawPipe)
		if err != nil {
			return "", err
		}
		format, err := l.instance.Format(l.event("greet"))
		if err != nil {
			return "", err
		}
		return annotate(page, format)
	}}
	gap := command{typed: "grep -m 1 -C 1 LOST" + l.typed(" "+textPipe), run: func() (string, error) { return aroundGap(textPipe) }}
	return []step{{
		[]command{
			l.createInstance(), l.change(l.instance.SetBufferSize(8)), l.change(l.instance.SetOption("overwrite", true)),
			l.define(l.probe("greet", sample.Greet, l.greetArgs()...)), l.enable("greet", true), l.sample(sample.Greet, "2"),
		},
		"Each instance has a ring of pages for each CPU, so writers never wait for one another or disturb other instances. This one is tiny, 8 KB. The sample program stays on one CPU.",
	}, {
		[]command{page},
		"A read of trace_pipe_raw takes one page out of the ring. Only the page has a full time; each record adds a small difference to it, packed in one word with its length. " +
			"The rest is laid out as the format file says, and unlike text it cannot be misread whatever the strings hold.",
	}, {
		[]command{l.sample(sample.Greet, "2000"), l.read(perCPU+"stats", " | head -n 2", func(lines []string) []string { return lines[:min(len(lines), 2)] })},
		"No one was reading, so the writer came round the ring and overwrote its oldest pages. The two numbers add up to the 2000 calls. The program is never made to wait for a slow reader.",
	}, {
		[]command{gap},
		"The reader is told of the gap at the place where it happened. Why did the very oldest calls survive? The reader owns one page outside the ring, and reads by swapping it for the ring's oldest. " +
			"Our earlier read took the page that was still being written. The writer filled it and went on into the ring, where it never meets that page again. " +
			"With the overwrite option off, the newest events are dropped instead, and only stats says so. " +
			"The verbs pass each gap on, and never pair an entry with a return across one.",
	}}
}

func aroundGap(textPipe string) (string, error) {
	content, err := drain(textPipe)
	lines := strings.SplitAfter(string(content), "\n")
	at := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "LOST") })
	if at < 0 {
		return "", errors.Join(errors.New("the kernel reported no gap"), err)
	}
	return strings.Join(lines[max(at-1, 0):min(at+2, len(lines))], ""), err
}

// drain reads what a pipe holds, without waiting for more.
func drain(path string) (content []byte, err error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", path, err)
	}
	defer unix.Close(fd)
	for buf := make([]byte, 64<<10); ; {
		n, err := unix.Read(fd, buf)
		if n == 0 || errors.Is(err, unix.EAGAIN) {
			return content, nil
		}
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", path, err)
		}
		content = append(content, buf[:n]...)
	}
}

// annotate explains a 64-bit little-endian page of short records, which is what the lesson makes.
func annotate(page []byte, formatText string) (string, error) {
	const pageHeader, lengthMask, typeBits, longestShort = 16, 1<<30 - 1, 5, 28
	format, err := events.ParseFormat(strings.NewReader(formatText))
	if err != nil || len(page) < pageHeader {
		return "", errors.Join(errors.New("the page cannot be read"), err)
	}
	order := binary.LittleEndian
	var s strings.Builder
	row := func(at, size int, meaning string, args ...any) {
		fmt.Fprintf(&s, "%4d  %-23s  %s\n", at, fmt.Sprintf("% x", page[at:at+size]), fmt.Sprintf(meaning, args...))
	}
	used := int(order.Uint64(page[8:]) & lengthMask)
	row(0, 8, "the page's time: %d ns", order.Uint64(page))
	row(8, 8, "%d bytes of records follow", used)
	for at, end := pageHeader, min(pageHeader+used, len(page)); at+8 <= end; {
		header := order.Uint32(page[at:])
		words := int(header & (1<<typeBits - 1))
		if words == 0 || words > longestShort {
			row(at, 8, "a time difference too large for a record's header")
			at += 8
			continue
		}
		s.WriteString("\n")
		row(at, 4, "a record of %d x 4 bytes, %d ns later", words, header>>typeBits)
		at += 4
		data := page[at:min(at+4*words, end)]
		for _, field := range format.Fields {
			n, _ := field.Uint(data, order)
			switch content, _ := field.Bytes(data, order); {
			case strings.HasPrefix(field.Type, "__data_loc"):
				row(at+field.Offset, field.Size, "%s is %d bytes, at %d in the record", field.Name, len(content), uint16(n))
				row(at+int(uint16(n)), len(content), "%q", content)
			case strings.HasPrefix(field.Name, "__"):
				row(at+field.Offset, field.Size, "%s = %#x", field.Name, n)
			default:
				row(at+field.Offset, field.Size, "%s = %d", field.Name, n)
			}
		}
		at += len(data)
	}
	return s.String(), nil
}

func bufferExercise(*lab) exercise {
	return exercise{
		task:     "Give a run a tiny buffer. Do the events and the reported loss add up to the calls? How large a buffer loses nothing?",
		commands: []string{"uprobe trace ./sample greet --buffer 8K -- ./sample sample greet 2000 | tail -n 1"},
	}
}
