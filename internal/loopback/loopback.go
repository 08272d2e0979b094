// Package loopback tells the names of this machine from those of any other.
package loopback

import (
	"net/netip"
	"strings"
)

// IsHost reports whether a host, with or without a port, is "localhost" or a
// loopback address. It asks no resolver: what DNS says can be changed by others.
func IsHost(host string) bool {
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	if host == "127.0.0.1" || strings.EqualFold(strings.TrimSuffix(host, "."), "localhost") {
		return true
	}
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return err == nil && address.IsLoopback()
}
