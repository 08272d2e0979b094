//go:build !linux

package socket

import "net"

// Direct changes nothing here.
func Direct(l net.Listener) net.Listener { return l }
