package bpfsys

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	instructionSize = 8
	// loadAttempts bounds the retries of a verifier that gives up whenever a signal is pending.
	loadAttempts = 100
)

// LoadProgram returns a new program's descriptor. The verifier writes to log, unless it is nil.
func LoadProgram(name string, programType uint32, code []byte, license string, log []byte) (fd int, err error) {
	licensePointer, err := cString(license)
	if err != nil {
		return -1, err
	}
	attr := struct {
		programType, count   uint32
		code, license        pointer
		logLevel, logSize    uint32
		log                  pointer
		kernelVersion, flags uint32
		name                 [unix.BPF_OBJ_NAME_LEN]byte
	}{
		programType: programType, count: uint32(len(code) / instructionSize),
		code: pointerTo(code), license: licensePointer,
		logLevel: uint32(min(len(log), 1)), logSize: uint32(len(log)), log: pointerTo(log), name: objectName(name),
	}
	for range loadAttempts {
		if fd, err = callCharged(unix.BPF_PROG_LOAD, &attr); !errors.Is(err, unix.EAGAIN) {
			break
		}
	}
	return fd, err
}

// OpenRawTracepoint attaches a program until the returned descriptor is closed.
func OpenRawTracepoint(name string, program int) (int, error) {
	namePointer, err := cString(name)
	if err != nil {
		return -1, err
	}
	return Call(unix.BPF_RAW_TRACEPOINT_OPEN, &struct {
		name       pointer
		program, _ uint32
	}{name: namePointer, program: uint32(program)})
}

// OpenTracepoint attaches a program to the tracefs event with this id until the returned descriptor is closed.
func OpenTracepoint(eventID uint64, program int) (int, error) {
	attr := unix.PerfEventAttr{Type: unix.PERF_TYPE_TRACEPOINT, Config: eventID}
	attr.Size = uint32(unsafe.Sizeof(attr))
	// The program belongs to the event, so one CPU's descriptor makes it run on them all.
	fd, err := unix.PerfEventOpen(&attr, -1, 0, -1, unix.PERF_FLAG_FD_CLOEXEC)
	if err != nil {
		return -1, err
	}
	if err := unix.IoctlSetInt(fd, unix.PERF_EVENT_IOC_SET_BPF, program); err != nil {
		_ = unix.Close(fd)
		return -1, err
	}
	return fd, nil
}
