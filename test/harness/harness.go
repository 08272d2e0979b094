// Package harness drives the built schemacar binary from tests.
//
// A package that uses it calls Main from its TestMain. The binary is built once
// for each test process, and once more with the race detector if the tests have it. If
// SCHEMACAR_BINARY is set, that file is used instead. No other SCHEMACAR_
// variable of the tests' environment reaches it.
package harness

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// Patience bounds every wait. It is long because only a failing test uses it up.
const Patience = 60 * time.Second

// binFolder holds the binary while Main runs.
var binFolder string

// Main runs the tests and then removes the binary. It is all that TestMain needs to do.
func Main(m *testing.M) {
	var err error
	if binFolder, err = os.MkdirTemp("", "schemacar-test-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binFolder)
	m.Run()
}

// Root returns the folder of the checkout.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	if filepath.IsAbs(file) {
		return filepath.Join(file, "..", "..", "..")
	}
	// Under -trimpath the file's name says nothing, but tests run inside the checkout.
	folder, _ := os.Getwd()
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "cmd", "schemacar")); err == nil {
			break
		}
	}
	return folder
}

// FreePorts returns different loopback ports, for a program that must be told its port ahead.
func FreePorts(t testing.TB, count int) (ports []string) {
	t.Helper()
	for range count {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		ports = append(ports, fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	}
	return ports
}

// Eventually waits until done returns true. what completes "waiting until".
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := time.Millisecond; !done(); pause = min(2*pause, 50*time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
		time.Sleep(pause)
	}
}
