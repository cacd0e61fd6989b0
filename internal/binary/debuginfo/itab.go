package debuginfo

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"path"

	"github.com/uprobe/uprobe/elfsym"
)

// DynamicTypes returns the Go types that the program converts to an interface, by the hash that
// their method tables hold after two words. Unlike an address, the hash is the same wherever the file is loaded.
func (d *Data) DynamicTypes(interfaceName string) (types []Label, err error) {
	err = d.ask(func() error {
		types = d.itabs()[path.Base(interfaceName)]
		return nil
	})
	return types, err
}

func (d *Data) readItabs() map[string][]Label {
	f := d.program.ELF()
	links := cmp.Or(f.Section(".itablink"), f.Section(".data.rel.ro.itablink"))
	base, ok := d.program.Variable("runtime.types")
	if links == nil || links.Type == elf.SHT_NOBITS || !ok {
		return nil
	}
	r := goTypeReader{d, uint64(base.Address), uint64(d.arch.WordSize)}
	byInterface := map[string][]Label{}
	for table := must(expand(links)); len(table) >= d.arch.WordSize; table = table[r.word:] {
		itab := d.decode(table[:r.word])
		iface, dynamic := r.name(r.number(itab, r.word)), r.name(r.number(itab+r.word, r.word))
		if dynamic != "" {
			byInterface[iface] = append(byInterface[iface], Label{dynamic, r.number(itab+2*r.word, 4)})
		}
	}
	return byInterface
}

// goTypeReader reads the runtime's type descriptors. What is not in the file reads as zero.
type goTypeReader struct {
	*Data
	base, word uint64
}

func (r goTypeReader) bytes(at, size uint64) []byte {
	b := make([]byte, size)
	if _, err := r.program.ReadAt(b, elfsym.Address(at)); err != nil && !errors.Is(err, io.EOF) {
		clear(b)
	}
	return b
}

func (r goTypeReader) number(at, size uint64) uint64 { return r.decode(r.bytes(at, size)) }

// name follows internal/abi.Type: two words, a hash, four bytes starting with flags, two words, the name's offset.
func (r goTypeReader) name(descriptor uint64) string {
	const extraStar, maxName = 2, 1024
	if descriptor == 0 {
		return ""
	}
	at := r.base + r.number(descriptor+4*r.word+8, 4) + 1
	length, size := binary.Uvarint(r.bytes(at, 2))
	if size <= 0 || length == 0 || length > maxName {
		return ""
	}
	name := r.bytes(at+uint64(size), length)
	if r.number(descriptor+2*r.word+4, 1)&extraStar != 0 {
		name = name[1:]
	}
	return string(name)
}
