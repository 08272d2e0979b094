package cache

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// A Journal is state that grows by appending, so that a change costs only its own
// size. Its file has a first line, and then a line for each record:
//
//	schemacar-journal 1 "the key, quoted" a random name for this file
//	the record's CRC-32 in hex, a space, the record
//
// Its user holds LockState from ReadNew until it has written. Without a folder it keeps nothing.
type Journal struct {
	disk       *disk
	path, head string
	first      string      // the file's first line. Its inode is no name, since the next file may get the same
	read       fs.FileInfo // the file as it was last read or written; nil if there was none
}

// Journal returns the journal of a key.
func (c *Cache) Journal(key string) *Journal {
	j := &Journal{disk: c.disk, head: "schemacar-journal 1 " + strconv.Quote(key) + " "}
	if c.disk != nil {
		j.path = c.disk.statePath("journal " + key)
	}
	return j
}

// Exists reports whether anything was ever written.
func (j *Journal) Exists() bool {
	_, err := os.Stat(j.path)
	return err == nil
}

// Grew reports whether ReadNew has anything to tell. It reads no content.
func (j *Journal) Grew() bool {
	info, err := os.Stat(j.path)
	if err != nil || j.read == nil {
		return (err == nil) != (j.read != nil)
	}
	return !os.SameFile(info, j.read) || info.Size() != j.read.Size() || !info.ModTime().Equal(j.read.ModTime())
}

// ReadNew returns the records that another process has added, or with whole all
// of them, if the file was replaced. After damage it returns the good ones and an error.
func (j *Journal) ReadNew() (records []string, whole bool, err error) {
	if !j.Grew() {
		return nil, false, nil
	}
	before := j.read
	j.read = nil
	file, err := os.Open(j.path)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil, true, nil
	} else if err != nil {
		return nil, true, err
	}
	defer file.Close()
	if j.read, err = file.Stat(); err != nil {
		return nil, true, err
	}
	first, _ := bufio.NewReader(file).ReadString('\n') // a part of it is damage
	if !strings.HasPrefix(first, j.head) {
		return nil, true, errDamaged
	}
	offset := int64(len(first))
	if whole = before == nil || first != j.first || j.read.Size() <= before.Size(); !whole {
		offset = before.Size()
	}
	j.first = first
	content, err := io.ReadAll(io.NewSectionReader(file, offset, j.read.Size()-offset))
	for line := range strings.Lines(string(content)) {
		if _, record, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); line == journalLine(record) {
			records = append(records, record)
		} else {
			err = errDamaged
		}
	}
	return records, whole, err
}

// Append adds a record, which is one line, and syncs it. It reports whether the record is safe; a failure is logged.
func (j *Journal) Append(record string) bool {
	if j.read == nil {
		return j.Replace(record)
	}
	file, err := os.OpenFile(j.path, os.O_WRONLY|os.O_APPEND, 0)
	if err == nil {
		if _, err = file.WriteString(journalLine(record)); err != nil {
			_ = file.Truncate(j.read.Size()) // half a line would count as damage
		}
		err = errors.Join(err, file.Sync(), file.Close())
	}
	return j.wrote(err)
}

// Replace is Append for a record that stands for all earlier ones.
func (j *Journal) Replace(record string) bool {
	j.first = j.head + rand.Text() + "\n"
	return j.disk == nil || j.wrote(writeState(j.path, []byte(j.first+journalLine(record))))
}

func (j *Journal) wrote(err error) bool {
	j.disk.warn(err)
	j.read, _ = os.Stat(j.path)
	return err == nil
}

func journalLine(record string) string {
	return fmt.Sprintf("%08x %s\n", crc32.ChecksumIEEE([]byte(record)), record)
}
