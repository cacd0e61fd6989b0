package value

import (
	"regexp"
	"strconv"
	"sync"
)

var kernelType = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:([usx])(8|16|32|64)|(char)|(u?string)|b\d+@\d+/(8|16|32|64))(?:\[(\d{1,3})\])?$`)
})

// OfKernelType describes a field that the kernel has already typed: s32, x64, char,
// string, b4@2/32, or an array of them such as u8[16]. The field is the given read.
func OfKernelType(name, typ string, read int) (v Value, ok bool) {
	m := kernelType().FindStringSubmatch(typ)
	if m == nil {
		return Value{}, false
	}
	width, _ := strconv.Atoi(m[2] + m[5])
	v = Value{Kind: Int, At: Field{Read: read, Size: width / 8, Signed: m[1] == "s"}}
	switch {
	case m[1] == "x":
		v.Kind = Hex
	case m[3] != "":
		v.Kind, v.At.Size = Char, 1
	case m[4] != "":
		v.Kind, v.At.Size = KernelString, 4
	}
	if m[6] != "" {
		count, _ := strconv.Atoi(m[6])
		element := v
		v = Value{Kind: Array, Count: count}
		for range count {
			v.Members = append(v.Members, element)
			element.At.Offset += element.At.Size
		}
	}
	v.Name = name
	return v, true
}
