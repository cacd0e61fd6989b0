package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/uprobe/uprobe/internal/test/vmtest/job"
)

const ninep = "trans=virtio,version=9p2000.L,msize=512000"

type mount struct {
	source, target, fstype string
	flags                  uintptr
	options                string
}

func mountAll(mounts ...mount) error {
	for _, m := range mounts {
		if err := os.MkdirAll(m.target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(m.source, m.target, m.fstype, m.flags, m.options); err != nil {
			return fmt.Errorf("mount %s on %s: %w", m.source, m.target, err)
		}
	}
	return nil
}

func setUp(j job.Job) error {
	if err := loadModules(); err != nil {
		return err
	}
	if err := enterRoot(j); err != nil {
		return err
	}
	err := mountAll(
		mount{"proc", "/proc", "proc", 0, ""},
		mount{"sysfs", "/sys", "sysfs", 0, ""},
		mount{"cgroup2", "/sys/fs/cgroup", "cgroup2", 0, ""},
		mount{"tracefs", tracefs, "tracefs", 0, ""},
		mount{"devtmpfs", "/dev", "devtmpfs", 0, ""},
		mount{"devpts", "/dev/pts", "devpts", 0, "mode=620,ptmxmode=666"},
		mount{"tmpfs", "/dev/shm", "tmpfs", 0, ""},
		mount{"tmpfs", "/run", "tmpfs", 0, "mode=755"},
		mount{"tmpfs", "/run/tmp", "tmpfs", 0, ""},
		mount{job.OutTag, job.OutDir, "9p", 0, ninep},
	)
	if err != nil {
		return err
	}
	return errors.Join(
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.Symlink("fd/0", "/dev/stdin"),
		os.Symlink("fd/1", "/dev/stdout"),
		os.Symlink("fd/2", "/dev/stderr"),
		unix.Sethostname([]byte("localhost")),
		raiseLoopback(),
	)
}

func loadModules() error {
	paths, err := filepath.Glob("/" + job.Modules + "/*")
	if err != nil {
		return err
	}
	for _, path := range paths {
		image, err := os.ReadFile(path)
		if err == nil {
			err = unix.InitModule(image, "")
		}
		if err != nil {
			return fmt.Errorf("load %s: %w", path, err)
		}
	}
	return nil
}

// enterRoot switches to a view of the host's files whose changes stay in the guest's memory.
func enterRoot(j job.Job) error {
	err := mountAll(
		mount{job.HostTag, "/host", "9p", unix.MS_RDONLY, ninep + ",cache=loose"},
		mount{"tmpfs", "/changes", "tmpfs", 0, ""},
	)
	if err := errors.Join(err, os.Mkdir("/changes/upper", 0o755), os.Mkdir("/changes/work", 0o755)); err != nil {
		return err
	}
	mounts := []mount{
		{"overlay", "/view", "overlay", 0, "lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work"},
		{"/view" + j.Root, "/root", "", unix.MS_BIND, ""},
	}
	for _, dir := range j.Shared {
		mounts = append(mounts, mount{"/view" + dir, "/root" + dir, "", unix.MS_BIND, ""})
	}
	if err := mountAll(mounts...); err != nil {
		return err
	}
	return errors.Join(os.Chdir("/root"), unix.Mount(".", "/", "", unix.MS_MOVE, ""), unix.Chroot("."), os.Chdir("/"))
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}
