// Package socket makes the reads and writes of a hit cheaper. They are most of its work.
package socket

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Direct returns a listener whose connections skip two things that package net pays for on each call:
// the kernel's layer for files, and telling Go's scheduler of a call that may block, which these never do.
// Each connection takes one reader and one writer at a time.
func Direct(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	raw, err := accepted.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil, errors.Join(err, accepted.Close())
	}
	return &conn{accepted, newTransfer("recvfrom", unix.SYS_RECVFROM, 0, raw.Read), newTransfer("sendto", unix.SYS_SENDTO, unix.MSG_NOSIGNAL, raw.Write)}, nil
}

type conn struct {
	net.Conn
	receive, send func([]byte) (int, error)
}

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.receive(p)
	if n == 0 && len(p) > 0 {
		err = cmp.Or(err, io.EOF)
	}
	return n, err
}

func (c *conn) Write(p []byte) (n int, err error) {
	for sent := 0; n < len(p) && err == nil; n += sent {
		sent, err = c.send(p[n:])
	}
	return n, err
}

// newTransfer returns a function that makes one system call, and allocates nothing. whenReady keeps to the deadlines.
func newTransfer(name string, call, flags uintptr, whenReady func(func(fd uintptr) bool) error) func([]byte) (int, error) {
	var (
		buffer []byte
		moved  uintptr
		errno  syscall.Errno
	)
	try := func(fd uintptr) bool {
		for errno = unix.EINTR; errno == unix.EINTR; {
			moved, _, errno = syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(buffer))), uintptr(len(buffer)), flags, 0, 0)
		}
		return errno != unix.EAGAIN
	}
	return func(p []byte) (int, error) {
		if len(p) == 0 {
			return 0, nil
		}
		buffer = p
		err := whenReady(try)
		switch buffer = nil; {
		case err != nil:
			return 0, err
		case errno != 0:
			return 0, os.NewSyscallError(name, errno)
		}
		return int(moved), nil
	}
}
