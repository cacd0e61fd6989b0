package target

import (
	"io/fs"
	"sync"

	"github.com/uprobe/uprobe/elfsym"
	"github.com/uprobe/uprobe/internal/binary/debuginfo"
	"github.com/uprobe/uprobe/internal/binary/flow"
	"github.com/uprobe/uprobe/internal/binary/gotypes"
)

// File is one inode, with the analyses that are made of it on first use.
type File struct {
	*elfsym.File
	info fs.FileInfo
	// lastingPath leads to the file from our own root, and if it can, also to one that replaces it.
	lastingPath string
	// mapping is where the process of the scope has the file, or nil.
	mapping   *mapping
	code      func() (*flow.Program, error)
	debugInfo func() (*debuginfo.Data, error)
	thunks    func() map[string][]elfsym.Symbol
	goInlined func() map[string]bool
	goTypes   *gotypes.Table
	// folded remembers the answers of foldedAt.
	folded map[elfsym.Address][]string
}

func newFile(opened *elfsym.File, info fs.FileInfo, mapped *mapping) *File {
	return &File{
		File: opened, info: info, mapping: mapped, folded: map[elfsym.Address][]string{},
		code:      sync.OnceValues(func() (*flow.Program, error) { return flow.New(opened) }),
		debugInfo: sync.OnceValues(func() (*debuginfo.Data, error) { return debuginfo.New(opened) }),
		thunks:    sync.OnceValue(func() map[string][]elfsym.Symbol { return readThunks(opened) }),
		goInlined: sync.OnceValue(opened.GoInlined),
		goTypes:   gotypes.New(opened),
	}
}

// Code returns the file's instructions.
func (f *File) Code() (*flow.Program, error) { return f.code() }

// GoTypeTable returns the types that a Go program describes to its runtime. It is empty for other files.
func (f *File) GoTypeTable() *gotypes.Table { return f.goTypes }

// DebugInfo returns the file's DWARF, or nil if it has none.
func (f *File) DebugInfo() (*debuginfo.Data, error) { return f.debugInfo() }
