package facts

import (
	"encoding/json"
	"log/slog"
	"strconv"
	"sync"

	"github.com/schemacar/schemacar/cache"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

// A file keeps a book in the cache folder, which another sidecar may share. Each
// record of its journal is a JSON list of facts, so a write costs only its own facts.
type file struct {
	folder   *cache.Cache
	journal  *cache.Journal
	now      func() int64
	log      *slog.Logger
	migrated bool

	mu      sync.Mutex
	stored  int  // facts in the journal, replaced ones too
	unsaved bool // the journal lacks some, so it must be written whole
}

// Open reads the facts of a registry. now is asked only for the time of damage.
// onChange hears of every new fact, after it counts.
func Open(folder *cache.Cache, registry string, now func() int64, onChange func(), log *slog.Logger) *Book {
	key := "facts " + registry
	b := &Book{all: map[Key]Fact{}, drift: map[Key]bool{}, onChange: onChange}
	b.file = &file{folder: folder, journal: folder.Journal(key), now: now, log: log}
	if !b.file.journal.Exists() {
		text, err := folder.LoadState(key)
		b.file.migrated = len(b.add(fromFormat1(b.file.decode(text, err)))) > 0
		b.file.unsaved = b.file.migrated
	}
	b.Record()
	return b
}

// Record adds facts, and stores them. With none, it takes in those of another
// sidecar, and stores what a full disk has refused.
func (b *Book) Record(more ...Fact) {
	f := b.file
	news := b.add(more)
	if len(news) > 0 {
		b.onChange()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(news) == 0 && !f.unsaved && !f.journal.Grew() {
		return
	}
	defer f.folder.LockState()()
	records, whole, err := f.journal.ReadNew()
	theirs := f.decode("", err)
	for _, record := range records {
		theirs = append(theirs, f.decode(record, nil)...)
	}
	if len(b.add(theirs)) > 0 {
		b.onChange()
	}
	if whole {
		f.unsaved, f.stored = f.unsaved || b.lacking(append(theirs, news...)), 0
	}
	b.trim()
	f.stored += len(theirs) + len(news)
	b.save(news)
}

// lacking reports whether a journal that was replaced has lost a fact that still overrules anything.
func (b *Book) lacking(stored []Fact) bool {
	has := map[Fact]bool{}
	for _, f := range stored {
		has[f] = true
	}
	b.mu.RLock()
	defer b.mu.RUnlock()
	for _, f := range b.all {
		if !has[f] && (f.At >= b.all[Key{Kind: CacheDoubted}].At || b.keep != nil && b.keep(f)) {
			return true
		}
	}
	return false
}

func (b *Book) save(news []Fact) {
	f, write := b.file, b.file.journal.Append
	b.mu.RLock()
	if f.unsaved || f.stored > 2*len(b.all)+capacity/10 {
		news, write, f.stored = b.sorted(), f.journal.Replace, len(b.all)
	}
	b.mu.RUnlock()
	if len(news) > 0 {
		record, _ := json.Marshal(news)
		f.unsaved = !write(string(record))
	}
}

func (f *file) decode(record string, err error) (stored []Fact) {
	if err == nil && record != "" {
		err = json.Unmarshal([]byte(record), &stored)
	}
	if err != nil {
		f.log.Warn("cannot read the record of deletes and drift, so what was cached until now is not used", "error", err)
		f.unsaved = true
		return []Fact{Of(CacheDoubted, "", f.now())}
	}
	return stored
}

// Migrated reports whether Open found format 1, which did not note when a bundle was loaded.
func (b *Book) Migrated() bool { return b.file.migrated }

// fromFormat1 converts the facts of the cache folder's first format, in which an ID was a Number.
func fromFormat1(old []Fact) (converted []Fact) {
	for _, f := range old {
		switch f.Kind {
		case HoldersChanged, Rebound, Drifted:
			f.ID, f.Number = query.Numbered(f.Number), 0
			if f.Kind == Drifted && f.Value != "" {
				converted = append(converted, Of(Rebuilt, "", f.At))
			}
		case purged:
			if id, err := strconv.Atoi(f.Value); err == nil { // the ID that took the number
				f.Value = string(Replaced)
				converted = append(converted, State(query.Place{Subject: f.Name, Version: f.Number, ID: query.Numbered(id)}, Live, f.At))
			}
		}
		converted = append(converted, f)
	}
	return converted
}
