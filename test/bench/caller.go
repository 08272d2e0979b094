package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const connections = 32

// A caller keeps a request under way on each of its connections to one server. It spends less on
// a request than any server does, so the server sets the rate, and yet it compares every answer.
type caller struct {
	script []exchange
	next   int
	polled []unix.PollFd
	lines  []line
	took   []time.Duration
}

type exchange struct{ request, body []byte }

// A line is a connection, with the request that it waits for.
type line struct {
	want     []byte
	sent     time.Time
	received []byte
}

func (l *line) isAnswered() bool {
	return bytes.HasSuffix(l.received, l.want) && bytes.HasPrefix(l.received, []byte("HTTP/1.1 200 "))
}

// newCaller checks the answer to each request, and from then on expects just that body.
func (l *lab) newCaller(url, source string, requests []request) (*caller, error) {
	c := new(caller)
	for _, r := range requests {
		got, err := r.send(l.ctx, url)
		if err = cmp.Or(err, r.check(got, source)); err != nil {
			return nil, err
		}
		head := fmt.Sprintf("%s %s HTTP/1.1\r\nHost: %s\r\n", r.method(), r.uri, strings.TrimPrefix(url, "http://"))
		if r.method() == http.MethodPost {
			head += fmt.Sprintf("Content-Type: %s\r\nContent-Length: %d\r\n", contentType, len(r.body))
		}
		c.script = append(c.script, exchange{[]byte(head + "\r\n" + r.body), []byte(got.body)})
	}
	for range connections {
		conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
		if err != nil {
			return nil, err
		}
		socket, err := dup(conn.(*net.TCPConn))
		if conn.Close(); err != nil {
			return nil, err
		}
		l.atEnd(func() { unix.Close(socket) })
		c.polled, c.lines = append(c.polled, unix.PollFd{Fd: int32(socket), Events: unix.POLLIN}), append(c.lines, line{received: make([]byte, 0, 16<<10)})
	}
	return c, nil
}

// dup takes a socket away from Go's own poller, which would wake a thread for each answer.
func dup(conn *net.TCPConn) (socket int, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, err
	}
	failed := raw.Control(func(fd uintptr) { socket, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	return socket, cmp.Or(failed, err)
}

// run calls for some time, and waits for the last answers. It returns how long each took, which is good until the next run.
func (c *caller) run(length time.Duration) ([]time.Duration, error) {
	c.took = c.took[:0]
	end := time.Now().Add(length)
	for at := range c.lines {
		if err := c.send(at); err != nil {
			return nil, err
		}
	}
	for waiting := len(c.lines); waiting > 0; {
		if _, err := unix.Poll(c.polled, 1000); err != nil && !errors.Is(err, unix.EINTR) {
			return nil, err
		}
		if time.Since(end) > 10*time.Second {
			late := slices.IndexFunc(c.lines, func(l line) bool { return !l.isAnswered() })
			return nil, fmt.Errorf("an answer is wrong, or has not come: %.300q", c.lines[max(0, late)].received)
		}
		for at, socket := range c.polled {
			if socket.Revents == 0 {
				continue
			}
			whole, err := c.receive(at)
			if whole && time.Now().Before(end) {
				err = c.send(at)
			} else if whole {
				waiting--
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return c.took, nil
}

func (c *caller) send(at int) error {
	next, line := c.script[c.next], &c.lines[at]
	c.next = (c.next + 1) % len(c.script)
	line.want, line.sent, line.received = next.body, time.Now(), line.received[:0]
	_, err := unix.Write(int(c.polled[at].Fd), next.request) // it is far shorter than a socket's buffer
	return err
}

// receive reports whether the answer is now whole, and right.
func (c *caller) receive(at int) (bool, error) {
	line := &c.lines[at]
	n, err := unix.Read(int(c.polled[at].Fd), line.received[len(line.received):cap(line.received)])
	if n <= 0 {
		return false, cmp.Or(err, errors.New("the server has closed a connection"))
	}
	line.received = line.received[:len(line.received)+n]
	if !line.isAnswered() {
		return false, nil
	}
	c.took = append(c.took, time.Since(line.sent))
	return true, nil
}
