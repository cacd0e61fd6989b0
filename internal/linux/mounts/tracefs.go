package mounts

import "golang.org/x/sys/unix"

// MountTracefs mounts tracefs at dir, with the flags that distributions use. The error is the kernel's own.
func MountTracefs(dir string) error {
	return unix.Mount("tracefs", dir, "tracefs", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
}
