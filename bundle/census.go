package bundle

import "bytes"

// A census counts the records of a payload as it passes, so that the lists of its index need not grow.
// It goes by how we begin a line. One that it misses only costs that growth.
type census struct {
	versions, subjects, snapshots int

	start []byte // of the present line
}

func (c *census) count(part []byte) {
	for line := range bytes.Lines(part) {
		if c.start = append(c.start, line[:min(len(line), len(`{"kind":"ver`)-len(c.start))]...); line[len(line)-1] != '\n' {
			return
		}
		switch string(c.start) {
		case `{"kind":"ver`:
			c.versions++
		case `{"kind":"sub`:
			c.subjects++
		case `{"kind":"sna`:
			c.snapshots++
		}
		c.start = c.start[:0]
	}
}

func (c *census) newIndex() *index {
	return &index{
		names: make([]string, 0, c.subjects), subjects: make([]subjectEntry, 0, c.subjects),
		versions: make([]versionEntry, 0, c.versions), snapshots: make([]snapshotEntry, 0, c.snapshots),
	}
}
