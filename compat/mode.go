package compat

import (
	"fmt"
	"strings"
)

// A Mode is one of the registry's compatibility settings.
type Mode string

// The modes. Backward: the candidate reads the latest version's data. Forward:
// the latest version reads the candidate's. Full: both. A transitive mode asks
// the same of every older version.
const (
	None               Mode = "NONE"
	Backward           Mode = "BACKWARD"
	BackwardTransitive Mode = "BACKWARD_TRANSITIVE"
	Forward            Mode = "FORWARD"
	ForwardTransitive  Mode = "FORWARD_TRANSITIVE"
	Full               Mode = "FULL"
	FullTransitive     Mode = "FULL_TRANSITIVE"
)

// ParseMode returns the mode of a name in any letter case, with _ or -.
func ParseMode(name string) (Mode, error) {
	switch mode := Mode(strings.ReplaceAll(strings.ToUpper(name), "-", "_")); mode {
	case None, Backward, BackwardTransitive, Forward, ForwardTransitive, Full, FullTransitive:
		return mode, nil
	}
	return "", fmt.Errorf("unknown compatibility mode %q: use NONE, BACKWARD, FORWARD or FULL, the last three with or without _TRANSITIVE", name)
}

// Transitive reports whether the mode compares every older version, and not only the latest.
func (m Mode) Transitive() bool { return strings.HasSuffix(string(m), "_TRANSITIVE") }

// reversed swaps backward and forward, and leaves the other modes as they are.
func (m Mode) reversed() Mode {
	return Mode(strings.NewReplacer("BACKWARD", "FORWARD", "FORWARD", "BACKWARD").Replace(string(m)))
}

// readers lists the directions to check, in the order of the registry's findings.
func (m Mode) readers() []Readers {
	switch m {
	case Backward, BackwardTransitive:
		return []Readers{NewReaders}
	case Forward, ForwardTransitive:
		return []Readers{OldReaders}
	}
	return []Readers{OldReaders, NewReaders}
}
