package host

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/uprobe/uprobe/internal/linux/procs"
)

// StartTimeField counts, from 1, the fields of /proc/PID/stat after the name.
// The name may hold anything, and ends at the last parenthesis.
const StartTimeField = 20

func procFile(pid int, name string) string { return fmt.Sprintf("/proc/%d/%s", pid, name) }

func (local) Runners(file *os.File) []int {
	pids, _ := procs.Identify(file).Runners() // without root, others' processes are hidden
	return pids
}

func (local) Descendants(pid int) []int {
	family := procs.Scope{Pids: []int{pid}}.Processes()
	return family[1:] // the first is the process itself
}

func (local) Program(pid int) string {
	program, _ := os.Readlink(procFile(pid, "exe")) // one that has ended has none
	return program
}

func (local) Environ(pid int) []string {
	environment, _ := os.ReadFile(procFile(pid, "environ")) // one that has ended has none
	return strings.FieldsFunc(string(environment), func(r rune) bool { return r == 0 })
}

func (local) UsesShadowStack(pid int) bool {
	status, _ := os.ReadFile(procFile(pid, "status")) // one that has ended has none
	return strings.Contains(string(status), "\nx86_Thread_features:\tshstk")
}

func (local) StartTime(pid int) (uint64, error) {
	path := procFile(pid, "stat")
	content, err := os.ReadFile(path)
	if err != nil {
		return 0, err
	}
	stat := string(content)
	fields := strings.Fields(stat[strings.LastIndexByte(stat, ')')+1:])
	if len(fields) < StartTimeField {
		return 0, fmt.Errorf("%s has no start time", path)
	}
	return strconv.ParseUint(fields[StartTimeField-1], 10, 64)
}

func (local) CodeFiles(pid int) ([]string, error) { return procs.CodeFiles(pid) }

func (local) MappingsOf(pid int, file *os.File) []procs.Mapping {
	return procs.Identify(file).MappingsIn(pid)
}

func (local) AddressSpace(pid int) (AddressSpace, error) {
	mappings, err := procs.Maps(pid)
	if err != nil || len(mappings) == 0 {
		return AddressSpace{}, err
	}
	space := AddressSpace{Mappings: mappings, Dir: mappings[0].Dir}
	// The kernel writes paths from our root where it can, as for a chroot, and else from the process's own.
	// A link that cannot be read is "", which counts as another root.
	root, _ := os.Readlink(space.Dir + "/root")
	ourMounts, _ := os.Readlink("/proc/self/ns/mnt")
	itsMounts, _ := os.Readlink(space.Dir + "/ns/mnt")
	if itsMounts != ourMounts || root != "/" {
		space.Root = space.Dir + "/root"
	}
	space.PathPrefix = strings.TrimSuffix(root, "/")
	return space, nil
}

func (local) PathToMapped(mapping procs.Mapping) string {
	if _, err := os.Stat(mapping.Link()); err == nil {
		return mapping.Link()
	}
	// Following that link takes privilege, but following the link to the process's program does not.
	programLink := mapping.Dir + "/exe"
	mapped, _ := os.Readlink(mapping.Link()) // "" is not the program
	program, err := os.Readlink(programLink)
	if err == nil && program == mapped {
		return programLink
	}
	return ""
}

func (local) ReadMemory(space AddressSpace, address uint64, buffer []byte) error {
	memory, err := os.Open(space.Dir + "/mem")
	if err != nil {
		return err
	}
	defer memory.Close()
	_, err = memory.ReadAt(buffer, int64(address))
	return err
}
