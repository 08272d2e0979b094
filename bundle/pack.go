package bundle

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/schemacar/schemacar/internal/registry/registryjson"
)

// Pack returns the bundle's file.
func (b *Bundle) Pack() ([]byte, error) {
	var file bytes.Buffer
	err := b.pack(&file)
	return file.Bytes(), err
}

func (b *Bundle) pack(w io.Writer) error {
	signed, err := json.Marshal(b.envelope)
	if err != nil {
		return err
	}
	s, err := b.envelope.statement()
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, blockSize)
	packed := gzip.NewWriter(buffered)
	archive := tar.NewWriter(packed)
	begin := func(name string, size int64) error {
		return archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o644, ModTime: b.Observed.Truncate(time.Second)})
	}
	if err := begin(envelopeName, int64(len(signed))); err != nil {
		return err
	}
	if _, err := archive.Write(signed); err != nil {
		return err
	}
	if err := begin(payloadName, s.Predicate.Size); err != nil {
		return err
	}
	digest, _, err := b.writePayload(archive)
	if err != nil {
		return err
	}
	if "sha256:"+digest != b.Digest {
		return errors.New("the bundle's content was changed after its digest was taken")
	}
	return cmp.Or(archive.Close(), packed.Close(), buffered.Flush())
}

// writePayload writes what was read, byte for byte, or else the content. The digest is in hex.
func (b *Bundle) writePayload(w io.Writer) (digest string, size int64, err error) {
	hash := sha256.New()
	w = io.MultiWriter(w, hash)
	if b.payload != "" {
		size, err = io.Copy(w, io.LimitReader(strings.NewReader(b.payload), int64(len(b.payload)))) // in pieces, where WriteTo would copy it whole
	} else {
		err = b.encode(func(line []byte, _ *Version) error {
			size += int64(len(line))
			_, err := w.Write(line)
			return err
		})
	}
	return fmt.Sprintf("%x", hash.Sum(nil)), size, err
}

// asRead returns the content as a reader of its payload would have it, or that reader's refusal.
func (c Content) asRead(observed time.Time) (Content, error) {
	read, lines := Content{API: c.API, Versions: make([]Version, 0, len(c.Versions))}, lineParser{observed: observed}
	err := c.encode(func(line []byte, from *Version) error {
		r, err := lines.next(string(line))
		if err != nil {
			return err
		}
		if from != nil {
			r.version.share(from)
		}
		read.add(r)
		return nil
	})
	return read, err
}

// share lets go of the line that a version was read from, for the equal strings of another.
func (v *Version) share(from *Version) {
	texts := func(v *Version) [10]*string {
		return [...]*string{&v.Subject, &v.GUID, (*string)(&v.OpaqueID), (*string)(&v.State), &v.Note, &v.Answer, &v.ByID, &v.Holders, &v.Schema, &v.Serialized}
	}
	theirs := texts(from)
	for i, ours := range texts(v) {
		if *ours == *theirs[i] {
			*ours = *theirs[i]
		} else {
			*ours = strings.Clone(*ours)
		}
	}
}

// encode hands emit one record at a time, sorted, so equal content gives equal bytes. With a version's line comes the version.
func (c Content) encode(emit func(line []byte, from *Version) error) error {
	var line lineWriter
	flush := func(from *Version) error {
		defer line.Reset()
		if line.err != nil {
			return line.err
		}
		return emit(line.Bytes(), from)
	}
	for _, s := range sorted(c.Subjects, func(a, b *Subject) int { return cmp.Compare(a.Name, b.Name) }) {
		head, _ := json.Marshal(s)
		line.record(subjectKind, head)
		if err := flush(nil); err != nil {
			return err
		}
	}
	for _, v := range sorted(c.Versions, func(a, b *Version) int {
		return cmp.Or(cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.Version, b.Version), cmp.Compare(a.OpaqueID, b.OpaqueID), cmp.Compare(a.ID, b.ID))
	}) {
		line.version(v, c.Traits.Withholds != nil && *c.Traits.Withholds)
		if err := flush(v); err != nil {
			return err
		}
	}
	if c.Traits.known() {
		traits, _ := json.Marshal(c.Traits)
		c.Snapshots = append(slices.Clip(c.Snapshots), Snapshot{URI: traitsURI, Status: 200, Body: string(traits)})
	}
	for _, s := range sorted(c.Snapshots, func(a, b *Snapshot) int { return cmp.Compare(a.URI, b.URI) }) {
		head, _ := json.Marshal(s)
		line.record(snapshotKind, head, member{"body", s.Body})
		if err := flush(nil); err != nil {
			return err
		}
	}
	return nil
}

func sorted[T any](items []T, compare func(a, b *T) int) []*T {
	order := make([]*T, len(items))
	for i := range items {
		order[i] = &items[i]
	}
	slices.SortStableFunc(order, compare)
	return order
}

// A member has a value that is JSON already. An empty one is left out.
type member struct{ name, value string }

type lineWriter struct {
	bytes.Buffer
	err error
}

func (w *lineWriter) version(v *Version, withheld bool) {
	head, _ := json.Marshal(v.Head())
	answers := []member{{"answer", v.Answer}, {"byId", v.ByID}}
	if withheld { // format 1 has there what any caller may be given
		answers = []member{
			{"answer", registryjson.Abridged(v.Answer, false)}, {"byId", registryjson.Abridged(v.ByID, true)},
			{"wholeAnswer", v.Answer}, {"wholeById", v.ByID},
		}
	}
	w.record(versionKind, head, append(answers, member{"holders", v.Holders}, member{"schema", v.Schema}, member{"serialized", v.Serialized})...)
}

func (w *lineWriter) record(kind string, head []byte, members ...member) {
	fmt.Fprintf(w, `{"kind":%q,%s`, kind, head[1:len(head)-1])
	for _, m := range members {
		if m.value == "" {
			continue
		}
		fmt.Fprintf(w, ",%q:", m.name)
		if m.value[0] == '"' && (&scanner{text: m.value}).value() == m.value { // a string is compact already
			w.WriteString(m.value)
		} else if err := json.Compact(&w.Buffer, []byte(m.value)); err != nil {
			w.err = fmt.Errorf("%s %s: %s: %w", kind, head, m.name, err)
		}
	}
	w.WriteString("}\n")
}
