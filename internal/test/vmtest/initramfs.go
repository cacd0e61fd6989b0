package main

import (
	"bytes"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// An initramfs is a cpio archive in the "newc" format, the only one the kernel unpacks.
type initramfs struct {
	archive bytes.Buffer
	inodes  int
}

func (fs *initramfs) add(name string, mode uint32, content []byte) {
	fs.inodes++
	fs.archive.WriteString("070701")
	// inode, mode, uid, gid, links, mtime, size, two devices as major and minor, name size, checksum
	for _, field := range []int{fs.inodes, int(mode), 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0} {
		fmt.Fprintf(&fs.archive, "%08x", field)
	}
	for _, part := range [][]byte{[]byte(name + "\x00"), content} {
		fs.archive.Write(part)
		fs.archive.Write(make([]byte, -fs.archive.Len()&3))
	}
}

func (fs *initramfs) addDir(name string) { fs.add(name, unix.S_IFDIR|0o755, nil) }

func (fs *initramfs) addFile(name string, content []byte) { fs.add(name, unix.S_IFREG|0o755, content) }

func (fs *initramfs) copyFile(name, from string) error {
	content, err := os.ReadFile(from)
	fs.addFile(name, content)
	return err
}

func (fs *initramfs) save(path string) error {
	fs.add("TRAILER!!!", 0, nil)
	return os.WriteFile(path, fs.archive.Bytes(), 0o644)
}
