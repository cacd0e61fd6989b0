// Package ebpfx uses bpf(2) directly, with no libbpf, compiler, object file or kernel BTF.
//
// Three monitors are ready to use: [MonitorXDP], [MonitorRunQueue] and [CountTracepoints].
// [Programs], [Maps], [Links] and [OpenMap] inspect what anyone has loaded. To write a
// program of your own, see [NewMap], [Load] and package
// [github.com/uprobe/uprobe/ebpfx/asm]. [Features] tells what will work here.
//
// Nothing is pinned. Whatever this package loads lives as long as a file descriptor,
// so it is gone after Close, or once the process ends in any way.
//
// Errors from the kernel wrap its errno: a missing object or key matches
// [io/fs.ErrNotExist], and missing privileges match [io/fs.ErrPermission].
package ebpfx
