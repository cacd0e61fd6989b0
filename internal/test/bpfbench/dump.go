package main

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/uprobe/uprobe/ebpfx"
)

func benchmarkDump(entries, runs int) error {
	m, err := ebpfx.NewMap(ebpfx.MapSpec{
		Name: "benchmark", Type: ebpfx.Hash, KeySize: 4, ValueSize: 8, MaxEntries: uint32(entries),
	})
	if err != nil {
		return err
	}
	defer m.Close()
	for i := range entries {
		key := binary.NativeEndian.AppendUint32(nil, uint32(i))
		value := binary.NativeEndian.AppendUint64(nil, uint64(i)*0x9e3779b97f4a7c15) // spreads the values over all bytes
		if err := m.Update(key, value); err != nil {
			return err
		}
	}
	info, err := m.Info()
	if err != nil {
		return err
	}
	tools := [][]string{{"uprobe", "bpf"}, {"bpftool"}}
	for _, format := range []struct {
		name  string
		flags []string
	}{{"text", nil}, {"JSON", []string{"-j"}}} {
		seconds, memory := make([]samples, len(tools)), make([]int64, len(tools))
		var first dumpResult
		for run := range runs {
			for i, tool := range tools {
				result, err := dump(slices.Concat(tool, []string{"map", "dump", "id", fmt.Sprint(info.ID)}, format.flags))
				if err != nil {
					return err
				}
				if run+i == 0 {
					first = result
				}
				if result.keys != entries || result.checksum != first.checksum {
					return fmt.Errorf("%s printed %d keys of %d, with checksum %x against %x",
						tool[0], result.keys, entries, result.checksum, first.checksum)
				}
				seconds[i], memory[i] = append(seconds[i], result.time.Seconds()), max(memory[i], result.peakKB)
			}
		}
		for i, tool := range tools {
			fmt.Printf("dump %d entries as %s: %-7s %v s, at most %d MB\n",
				entries, format.name, tool[0], seconds[i], memory[i]>>10)
		}
		fmt.Printf("the same bytes, %.1f times as fast\n", seconds[1].median()/seconds[0].median())
	}
	return nil
}

type dumpResult struct {
	time     time.Duration
	peakKB   int64
	keys     int
	checksum uint32
}

// dump writes to a file, which is checked once the clock has stopped.
func dump(command []string) (result dumpResult, err error) {
	file, err := os.CreateTemp("", "dump")
	if err != nil {
		return result, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = file, os.Stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return result, fmt.Errorf("%s: %w", command[0], err)
	}
	result.time = time.Since(start)
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		result.peakKB = int64(usage.Maxrss) //nolint:unconvert // 32 bits on some architectures
	}
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return result, err
	}
	// A child's peak memory starts from its parent's, so this must stay small.
	chunk := make([]byte, 64<<10)
	for {
		n, err := file.Read(chunk)
		if err == io.EOF {
			return result, nil
		} else if err != nil {
			return result, err
		}
		result.keys += bytes.Count(chunk[:n], []byte("k")) // only "key" has one
		result.checksum = crc32.Update(result.checksum, crc32.IEEETable, chunk[:n])
	}
}
