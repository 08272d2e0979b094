package bundle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/schemacar/schemacar/schema"
)

var someSubjects = []string{"a", "b", ":.eu:a"}

// randomContent is drawn from so little that bundles overlap, and at times conflict.
func randomContent(random *rand.Rand) (c Content) {
	oneIn := func(n int) bool { return random.IntN(n) == 0 }
	maybe := func(text string) string { return []string{text, "", ""}[random.IntN(3)] }
	for i, subject := range someSubjects {
		said := Subject{Name: subject, Compatibility: maybe("FULL"), Alias: maybe("b"), Lenient: oneIn(4)}
		for number := 1; number <= 3; number++ {
			id := 1 + (i+number)%4
			if oneIn(40) {
				id++
			}
			v := Version{
				Subject: subject, Version: number, ID: id, GUID: fmt.Sprint("AB-0", id), State: State(maybe("retired")), Note: maybe("note"),
				Deleted: oneIn(4), Inferred: oneIn(3), Bare: i == 2 && oneIn(2), BareID: i == 2 && oneIn(2), Outline: schema.Outline(random.IntN(2)),
				Answer: fmt.Sprintf(`{"ts":%d}`, random.IntN(99)), ByID: "{}", Holders: maybe(fmt.Sprint([]int{random.IntN(99)})), Serialized: maybe(`"AA=="`),
				Schema: fmt.Sprintf(`"{\"type\":%s\"fixed\",\"name\":\"F\",\"size\":%d}"`, maybe(" "), id+random.IntN(200)/199),
			}
			switch {
			case oneIn(3):
				continue
			case oneIn(10):
				v.Displace()
			case oneIn(12):
				said.Active = number
			case oneIn(2):
				said.Latest = number
			}
			c.Versions = append(c.Versions, v)
		}
		if !oneIn(4) {
			c.Subjects = append(c.Subjects, said)
			c.Snapshots = append(c.Snapshots, Snapshot{URI: "/config/" + subject, Status: 200, Body: fmt.Sprint(random.IntN(99))})
		}
	}
	return c
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// spooledCopy returns a bundle as a sidecar holds it.
func spooledCopy(file []byte, cacheDir string) *Bundle {
	return must(read(bytes.NewReader(file), Policy{}, func(envelope) (string, error) { return "", nil }, &inSpool{spool: &spool{cacheDir: cacheDir}}))
}

// describe gives a set's answer to every question about randomContent.
func describe(s *Set, err error) string {
	if err != nil {
		return err.Error()
	}
	var text strings.Builder
	show := func(what string, versions ...*Version) {
		fmt.Fprintln(&text, what)
		for _, v := range slices.DeleteFunc(versions, func(v *Version) bool { return v == nil }) {
			whole := must(v.Load())
			fmt.Fprintln(&text, v.Subject, v.Version, v.ID, v.State, v.Deleted, v.Purged, v.Replaced, v.Inferred, v.Outline, v.Observed.Unix())
			fmt.Fprintln(&text, string(must(json.Marshal(whole))), whole.Answer, whole.Holders, whole.Schema, whole.Serialized)
		}
	}
	fmt.Fprintln(&text, s.Subjects())
	for _, subject := range someSubjects {
		show(string(must(json.Marshal(s.Subject(subject)))), s.Versions(subject)...)
		if found := must(s.Snapshot("/config/" + subject).Load()); found != nil {
			fmt.Fprintln(&text, found.URI, found.Status, found.Body, found.Observed.Unix())
		}
	}
	for n := range 6 {
		show(fmt.Sprint("holders of ", n), slices.Concat(s.Holders(".", n), s.Holders(".eu", n))...)
		show(fmt.Sprint("others by ", n), s.ByGUID(fmt.Sprint("ab0", n)), s.Namesake("a", n), s.NamesakeByID("a", n), s.Version("b", n))
	}
	return text.String()
}

func TestASidecarsSetIsThatOfACommand(t *testing.T) {
	random, joined := rand.New(rand.NewPCG(3, 4)), 0
	for range 150 {
		var inMemory, spooled []*Bundle
		for i := range 1 + random.IntN(3) {
			if b, err := New(Header{Name: fmt.Sprint(i), Registry: "r", Observed: time.Unix(random.Int64N(3), 0)}, randomContent(random)); err == nil {
				inMemory, spooled = append(inMemory, b), append(spooled, spooledCopy(must(b.Pack()), ""))
			}
		}
		set, err := NewSet(inMemory...)
		if err == nil && len(inMemory) > 1 {
			joined++
		}
		if want, got := describe(set, err), describe(NewSet(spooled...)); got != want {
			t.Fatalf("a sidecar has\n%s\nand a command\n%s", got, want)
		}
	}
	if joined < 25 {
		t.Errorf("only %d sets had several bundles that agree", joined)
	}
}

// manyVersions has subjects of five versions, and one of nine.
func manyVersions(count int) (c Content) {
	for i := range count {
		subject, number := fmt.Sprintf("team.topic-%05d-value", (i-9)/5), 1+(i-9)%5
		if i < 9 {
			subject, number = "long", i+1
		}
		text := fmt.Sprintf(`"{\"type\":\"fixed\",\"name\":\"F\",\"size\":%d,\"doc\":\"%s\"}"`, i, strings.Repeat("text ", 300))
		c.Versions = append(c.Versions, Version{Subject: subject, Version: number, ID: i + 1, Answer: "{}", ByID: "{}", Schema: text})
		c.Snapshots = append(c.Snapshots, Snapshot{URI: fmt.Sprint("/config/", i), Status: 200, Body: "{}"})
		if number == 1 {
			c.Subjects = append(c.Subjects, Subject{Name: subject, Latest: 1})
		}
	}
	return c
}

func heap() int {
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&memory)
	return int(memory.HeapAlloc)
}

func TestTextsAreNotCopiedOrKept(t *testing.T) {
	const count = 3000
	content := manyVersions(count)
	before := heap()
	b := must(New(Header{Name: "n", Registry: "r"}, content))
	if each := (heap() - before) / count; each > 600 {
		t.Errorf("New adds %d bytes to a version of 1,500", each)
	}
	file := must(b.Pack())
	before = heap()
	set := must(NewSet(spooledCopy(file, diskFolder(t))))
	if each := (heap() - before) / count; each > 200 {
		t.Errorf("a sidecar keeps %d bytes of a version of 1,500", each)
	}
	for _, v := range b.Versions {
		held := set.Version(v.Subject, v.Version)
		if must(held.Load()).Schema != v.Schema || (held.Outline != 0) != (v.Subject == "long") {
			t.Fatalf("%+v has another text, or only a long subject should have outlines", held)
		}
	}
	runtime.KeepAlive(content)
	runtime.KeepAlive(file)
}
