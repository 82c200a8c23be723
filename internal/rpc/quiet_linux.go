package rpc

import (
	"io"
	"net"
	"syscall"
	"unsafe"
)

// quietly reads and writes a socket without telling the scheduler. These calls never block, yet each ordinary one
// after an idle moment wakes the runtime's monitor thread, which took a fifth of the process's CPU.
func quietly(socket net.Conn) io.ReadWriter {
	if plain, is := socket.(syscall.Conn); is {
		if raw, err := plain.SyscallConn(); err == nil {
			return quietSocket{newTransfer(raw.Read, syscall.SYS_READ), newTransfer(raw.Write, syscall.SYS_WRITE)}
		}
	}
	return socket
}

type quietSocket struct{ read, write func([]byte) (int, error) }

func (q quietSocket) Read(into []byte) (int, error) {
	size, err := q.read(into)
	if size == 0 && err == nil {
		return 0, io.EOF
	}
	return size, err
}

func (q quietSocket) Write(from []byte) (sent int, err error) {
	for size := 0; sent < len(from) && err == nil; sent += size {
		size, err = q.write(from[sent:])
	}
	return sent, err
}

// newTransfer returns a function, for one goroutine at a time, that makes a system call once the socket is ready.
func newTransfer(whenReady func(func(uintptr) bool) error, call uintptr) func([]byte) (int, error) {
	var data []byte
	var size uintptr
	var failure syscall.Errno
	try := func(socket uintptr) bool {
		for failure = syscall.EINTR; failure == syscall.EINTR; {
			size, _, failure = syscall.RawSyscall(call, socket, uintptr(unsafe.Pointer(unsafe.SliceData(data))), uintptr(len(data)))
		}
		return failure != syscall.EAGAIN
	}
	return func(bytes []byte) (int, error) {
		data = bytes
		err := whenReady(try)
		if data = nil; err != nil {
			return 0, err
		}
		if failure != 0 {
			return 0, failure
		}
		return int(size), nil
	}
}
