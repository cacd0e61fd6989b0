package export

import (
	"fmt"
	"maps"
	"slices"

	"github.com/uprobe/uprobe/internal/text"
)

// writeHeader follows trace-cmd.dat.v6(5). It returns the number of bytes, and leaves any error with the writer.
func (d *traceDat) writeHeader() (size int) {
	const (
		magicAndVersion = "\x17\x08\x44tracing6\x00"
		littleEndian    = 0
		longSize        = 8
	)
	put := func(b []byte) {
		size += len(b)
		d.run.w.Write(b)
	}
	word := func(n int) { put(le.AppendUint32(nil, uint32(n))) }
	sized := func(s string) { put(append(le.AppendUint64(nil, uint64(len(s))), s...)) }

	put(append([]byte(magicAndVersion), littleEndian, longSize))
	word(pageSize)
	put([]byte("header_page\x00"))
	sized(fmt.Sprintf("\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"+
		"\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"+
		"\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"+
		"\tfield: char data;\toffset:%d;\tsize:%d;\tsigned:1;\n", pageHead, pageSize-pageHead))
	put([]byte("header_event\x00"))
	sized(fmt.Sprintf("# compressed entry header\n"+
		"\ttype_len    :    %d bits\n\ttime_delta  :   %d bits\n\tarray       :   32 bits\n\n"+
		"\tpadding     : type == %d\n\ttime_extend : type == %d\n\tdata max type_len  == %d\n",
		typeBits, deltaBits, typePadding, typeTimeExtend, maxShortEvent/4))
	word(0) // ftrace's own events
	word(1) // systems
	put([]byte("uprobe\x00"))
	word(len(d.events.all))
	for _, e := range d.events.all {
		sized(e.format())
	}
	word(0) // kernel symbols
	word(0) // printk formats
	var comms []byte
	for _, tid := range slices.Sorted(maps.Keys(d.comms)) {
		comms = append(appendInt(comms, tid), ' ')
		comms = append(text.AppendEscaped(comms, d.comms[tid]), '\n')
	}
	sized(string(comms))
	word(len(d.pages.cpus))
	put([]byte("flyrecord\x00"))
	return size
}
