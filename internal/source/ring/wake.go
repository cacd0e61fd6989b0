package ring

import (
	"os"

	"golang.org/x/sys/unix"
)

// WakeOn has [Reader.Run] look for records whenever a descriptor signals, as that of a buffer which is read beside them.
func (r *Reader) WakeOn(fd int) error {
	event := &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLET}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(r.waiter.epoll, unix.EPOLL_CTL_ADD, fd, event))
}
