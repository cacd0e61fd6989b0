package insn

import (
	"slices"
	"testing"
)

func TestSaves(t *testing.T) {
	for _, c := range []struct {
		machine, text string
		code          []byte
		saved         []Register
		size          int64
	}{
		{"amd64", "mov %rdi,8(%rsp)", []byte{0x48, 0x89, 0x7c, 0x24, 8}, []Register{5}, 8},
		{"amd64", "mov %r8d,(%rsp)", []byte{0x44, 0x89, 0x04, 0x24}, []Register{8}, 4},
		{"amd64", "mov %sil,(%rsp)", []byte{0x40, 0x88, 0x34, 0x24}, []Register{4}, 1},
		{"amd64", "mov %dh,(%rsp)", []byte{0x88, 0x34, 0x24}, nil, 0},
		{"amd64", "add %rdi,(%rsp)", []byte{0x48, 0x01, 0x3c, 0x24}, nil, 0},
		{"arm64", "stp x1, x0, [sp, #8]", []byte{0xe1, 0x83, 0x00, 0xa9}, []Register{1, 0}, 8},
		{"arm64", "strb w2, [sp, #4]", []byte{0xe2, 0x13, 0x00, 0x39}, []Register{2}, 1},
		{"arm64", "str d0, [sp]", []byte{0xe0, 0x03, 0x00, 0xfd}, nil, 0},
		{"arm64", "ldr x0, [sp]", []byte{0xe0, 0x03, 0x40, 0xf9}, nil, 0},
	} {
		if saved, size := For(c.machine, Addressing{}).Saves(c.code); !slices.Equal(saved, c.saved) || size != c.size {
			t.Errorf("%s saves %d bytes of %v, want %d of %v", c.text, size, saved, c.size, c.saved)
		}
	}
}

func TestSavesFloat(t *testing.T) {
	for _, c := range []struct {
		machine, text string
		code          []byte
		size          int64
		keeps         bool
	}{
		{"amd64", "movsd %xmm0,8(%rsp)", []byte{0xf2, 0x0f, 0x11, 0x44, 0x24, 8}, 8, true},
		{"amd64", "movss %xmm1,8(%rsp)", []byte{0xf3, 0x0f, 0x11, 0x4c, 0x24, 8}, 4, true},
		{"amd64", "movsd 8(%rsp),%xmm0", []byte{0xf2, 0x0f, 0x10, 0x44, 0x24, 8}, 0, false},
		{"amd64", "movq %rdi,%xmm0", []byte{0x66, 0x48, 0x0f, 0x6e, 0xc7}, 0, false},
		{"amd64", "mov %rdi,8(%rsp)", []byte{0x48, 0x89, 0x7c, 0x24, 8}, 0, true},
		{"arm64", "str d0, [sp]", []byte{0xe0, 0x03, 0x00, 0xfd}, 8, true},
		{"arm64", "ldr d0, [sp]", []byte{0xe0, 0x03, 0x40, 0xfd}, 0, false},
		{"arm64", "fmov d0, x0", []byte{0x00, 0x00, 0x67, 0x9e}, 0, false},
		{"arm64", "ldr x0, [sp]", []byte{0xe0, 0x03, 0x40, 0xf9}, 0, true},
	} {
		if size, keeps := For(c.machine, Addressing{}).SavesFloat(c.code); size != c.size || keeps != c.keeps {
			t.Errorf("%s gives %d, %v, want %d, %v", c.text, size, keeps, c.size, c.keeps)
		}
	}
}
