package events

import (
	"bytes"
	"encoding/binary"
	"errors"
	"reflect"
	"strings"
	"testing"
)

// A pageWriter lays records out as a kernel of any byte order and word size does.
type pageWriter struct {
	Layout
	data []byte
}

func (w *pageWriter) order() binary.AppendByteOrder {
	if w.BigEndian {
		return binary.BigEndian
	}
	return binary.LittleEndian
}

func (w *pageWriter) record(kind, delta uint32, words ...uint32) *pageWriter {
	header := delta<<5 | kind
	if w.BigEndian {
		header = kind<<27 | delta
	}
	for _, word := range append([]uint32{header}, words...) {
		w.data = w.order().AppendUint32(w.data, word)
	}
	return w
}

func (w *pageWriter) payload(text string) *pageWriter {
	w.data = append(w.data, text...)
	return w
}

func (w *pageWriter) page(time, flags uint64, after ...uint64) []byte {
	page := w.order().AppendUint64(nil, time)
	word := func(value uint64) {
		if w.WordSize == 4 {
			page = w.order().AppendUint32(page, uint32(value))
		} else {
			page = w.order().AppendUint64(page, value)
		}
	}
	word(flags | uint64(len(w.data)))
	page = append(page, w.data...)
	for _, value := range after {
		word(value)
	}
	return page
}

func decodePage(layout Layout, page []byte) (records []Record, err error) {
	d := PageDecoder{Layout: layout, CPU: 3}
	d.Reset(page)
	for r := new(Record); d.Next(r); {
		records = append(records, *r)
	}
	return records, d.Err()
}

var layouts = []Layout{{WordSize: 8}, {WordSize: 4}, {WordSize: 8, BigEndian: true}, {WordSize: 4, BigEndian: true}}

func everyRecordType(layout Layout) []byte {
	w := &pageWriter{Layout: layout}
	w.record(1, 5).payload("abcd")
	w.record(typeLongEvent, 1, 4+5000).payload(strings.Repeat("L", 5000))
	w.record(typeTimeExtend, 7, 2).record(28, 0).payload(strings.Repeat("M", 112))
	w.record(typePadding, 10, 8).payload("gone").record(typePadding, 1, 4).record(1, 0).payload("kept")
	w.record(typeTimeStamp, 9, 3).record(1, 0).payload("last")
	w.record(typePadding, 0).payload("rubbish")
	return w.page(1<<60+100, 0)
}

func TestPageRecordTypes(t *testing.T) {
	const top = 1 << 60
	want := []Record{
		{Time: top + 105, CPU: 3, Data: []byte("abcd")},
		{Time: top + 106, CPU: 3, Data: bytes.Repeat([]byte("L"), 5000)},
		{Time: top + 113 + 2<<27, CPU: 3, Data: bytes.Repeat([]byte("M"), 112)},
		{Time: top + 123 + 2<<27, CPU: 3, Data: []byte("kept")},
		{Time: top + 9 + 3<<27, CPU: 3, Data: []byte("last")},
	}
	for _, layout := range layouts {
		if got, err := decodePage(layout, everyRecordType(layout)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%+v: got %.20v, %v", layout, got, err)
		}
	}
}

func TestPageLosses(t *testing.T) {
	for _, layout := range layouts {
		for flags, lost := range map[uint64]int64{1 << 31: LostUnknown, 0xffffffff80000000: LostUnknown, 3 << 30: 42, 0xffffffffc0000000: 42} {
			page := (&pageWriter{Layout: layout}).record(1, 0).payload("abcd").page(100, flags, 42)
			want := []Record{{Time: 100, CPU: 3, Lost: lost}, {Time: 100, CPU: 3, Data: []byte("abcd")}}
			if got, err := decodePage(layout, page); err != nil || !reflect.DeepEqual(got, want) {
				t.Errorf("%+v, flags %#x: got %v, %v", layout, flags, got, err)
			}
		}
	}
}

func TestCorruptPages(t *testing.T) {
	for _, layout := range layouts {
		w := func() *pageWriter { return &pageWriter{Layout: layout} }
		for name, page := range map[string][]byte{
			"no header":        make([]byte, 11),
			"length":           w().page(0, 4000),
			"no room for lost": w().page(0, 3<<30),
			"half a header":    w().payload("ab").page(0, 0),
			"cut event":        w().record(3, 0).payload("abcd").page(0, 0),
			"cut time":         w().record(typeTimeExtend, 1).page(0, 0),
			"zeros":            w().record(typeLongEvent, 0, 0).page(0, 0),
			"huge event":       w().record(typeLongEvent, 0, 0xfffffffc).page(0, 0),
			"odd padding":      w().record(typePadding, 1, 5).payload("abcd").page(0, 0),
		} {
			if got, err := decodePage(layout, page); !errors.Is(err, ErrCorruptPage) || len(got) != 0 {
				t.Errorf("%+v, %s: got %v, %v", layout, name, got, err)
			}
		}
	}
}

func FuzzPage(f *testing.F) {
	for i, layout := range layouts {
		f.Add(uint8(i), everyRecordType(layout))
	}
	f.Fuzz(func(t *testing.T, layout uint8, page []byte) {
		records, err := decodePage(layouts[layout%4], page)
		size := 0
		for _, r := range records {
			if size += len(r.Data); (r.Lost == 0) != (len(r.Data) >= 4) {
				t.Errorf("neither an event nor a gap: %+v", r)
			}
		}
		if size > len(page) || err != nil && !errors.Is(err, ErrCorruptPage) {
			t.Errorf("%d bytes of records from %d, and %v", size, len(page), err)
		}
	})
}

// fullPage returns a function that decodes a page of typical events.
func fullPage() (decode func() int) {
	w := &pageWriter{Layout: layouts[0]}
	for len(w.data) < 4000 {
		w.record(10, 1500).payload(strings.Repeat("x", 40))
	}
	page, d, r := w.page(0, 0), PageDecoder{Layout: w.Layout}, new(Record)
	return func() (records int) {
		for d.Reset(page); d.Next(r); {
			records++
		}
		return records
	}
}

func TestPagesDecodeWithoutAllocating(t *testing.T) {
	decode := fullPage()
	if n := testing.AllocsPerRun(10, func() { decode() }); n != 0 || decode() != 91 {
		t.Errorf("%v allocations for %d records", n, decode())
	}
}

func BenchmarkPage(b *testing.B) {
	decode, records := fullPage(), 0
	for b.Loop() {
		records += decode()
	}
	b.ReportMetric(float64(records)/b.Elapsed().Seconds(), "events/s")
}
