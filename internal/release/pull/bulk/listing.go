package bulk

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/registry"
	"github.com/schemacar/schemacar/internal/upstream"
	"github.com/schemacar/schemacar/schema"
)

const (
	fewestSubjects = 8    // below which the samples cost what the list saves
	mostListed     = 4    // subjects, for each one that is wanted
	pageSize       = 1000 // Confluent's highest, by default
	overlap        = 20   // of two pages, so that a list that has moved between them leaves no gap
	gapSamples     = 16
)

// A listing is what the registry's list of schemas has shown. Once it is read, only holders and the entries change.
type listing struct {
	subjects     map[string]map[int]*entry // the wanted ones, by number
	showsHolders map[string]bool           // the contexts of which it has every version that has an ID
	longestPage  int

	mu      sync.Mutex
	holders map[contextID]catalog.Ref // zero for an ID that has several
}

type contextID struct {
	context string
	id      int
}

// An entry is a listed version. Until it is settled, it has an answer only if the list's is whole and live.
type entry struct {
	mu sync.Mutex
	version
	protobuf        string // the listed text, as a JSON string, if it is Protobuf and there is no answer
	settled, stands bool
}

type version struct {
	id        int
	answer    []byte // by number, or nil
	described []byte // the same as a descriptor, or nil
	deleted   bool
	named     string // its subject, as the JSON string of that answer
}

func (v version) reply() registry.Reply { return answer(v.answer) }

func newListing() *listing {
	return &listing{subjects: map[string]map[int]*entry{}, showsHolders: map[string]bool{}, holders: map[contextID]catalog.Ref{}}
}

func (l *listing) numbers(subject string) []int { return slices.Sorted(maps.Keys(l.subjects[subject])) }

func (l *listing) noteHolder(context string, ref catalog.Ref, id int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if other, held := l.holders[contextID{context, id}]; held && other != ref {
		ref = catalog.Ref{}
	}
	l.holders[contextID{context, id}] = ref
}

func (l *listing) hasOnly(ref catalog.Ref, id int) bool {
	context, _ := schema.SplitSubject(ref.Subject)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.holders[contextID{context, id}] == ref
}

// List returns a reader that has listed the schemas of some subjects, as far as the registry lets it.
// It reports no failure, since the reader then asks one by one, and meets any that matters.
func List(ctx context.Context, client *registry.Client, subjects []string) *Reader {
	r := OneByOne(client)
	if len(subjects) < fewestSubjects {
		return r
	}
	live, err := client.LiveSubjects(ctx)
	if err != nil {
		return r
	}
	wanted, byContext := map[string]bool{}, map[string][]name{}
	for _, subject := range subjects {
		wanted[subject] = true
	}
	for _, subject := range live {
		context, bare := schema.SplitSubject(subject)
		byContext[context] = append(byContext[context], name{bare, wanted[schema.Qualify(context, bare)]})
	}
	for context, names := range byContext {
		for _, prefix := range cover("", names) {
			scan := scan{listing: r.list, client: client, context: context, prefix: prefix, wanted: wanted, seen: map[catalog.Ref]int{}}
			if !scan.read(ctx) {
				break
			}
			if prefix == "" {
				r.list.showsHolders[context] = scan.hasAll(names) && scan.hidesNothing(ctx)
			}
		}
	}
	return r
}

// A name is that of a subject within its context.
type name struct {
	text   string
	wanted bool
}

// cover returns prefixes under which the wanted names lie, and not many others. All names begin with the given one.
func cover(prefix string, names []name) (prefixes []string) {
	wanted, longer := 0, map[string][]name{}
	for _, n := range names {
		if n.wanted {
			wanted++
		}
		if _, size := utf8.DecodeRuneInString(n.text[len(prefix):]); size > 0 {
			next := n.text[:len(prefix)+size]
			longer[next] = append(longer[next], n)
		}
	}
	switch {
	case wanted == 0:
		return nil
	case wanted*mostListed >= len(names):
		return []string{prefix}
	}
	for next, below := range longer {
		prefixes = append(prefixes, cover(next, below)...)
	}
	return prefixes
}

// A scan reads the part of a context's list that is under a prefix.
type scan struct {
	*listing
	client          *registry.Client
	context, prefix string
	wanted          map[string]bool

	seen   map[catalog.Ref]int // their IDs
	hasGap bool
}

// read reports whether the registry has given all of that part, and no more.
func (s *scan) read(ctx context.Context) bool {
	for offset, limit := 0, pageSize; ; {
		reply, err := s.client.Read(ctx, registry.Schemas(s.context, s.prefix, offset, limit))
		if errors.Is(err, upstream.ErrTooLarge) && limit > overlap {
			limit /= 4
			s.longestPage = min(s.longestPage, limit)
			continue
		}
		if err != nil || !reply.OK() {
			return false
		}
		page, before, asAsked := gjson.ParseBytes(reply.Body).Array(), len(s.seen), true
		for _, item := range page {
			asAsked = s.add(item) && asAsked
		}
		added := len(s.seen) - before
		s.hasGap = s.hasGap || offset > 0 && added > 0 && added == len(page)
		// A server cuts a page at its own limit without a sign, and one that has no paging gives everything each time.
		isLast := added == 0 || len(page) < min(s.longestPage, limit) || len(page) > limit
		if s.longestPage = max(s.longestPage, len(page)); isLast || !asAsked {
			return asAsked
		}
		offset += len(page) - min(overlap, len(page)/2)
	}
}

// add reports whether an item is a version under the prefix. Apicurio's have only a text, and Karapace ignores the prefix.
func (s *scan) add(item gjson.Result) bool {
	var v schema.Version
	if json.Unmarshal([]byte(item.Raw), &v) != nil || v.Subject == "" || v.Version < 1 {
		return false
	}
	ref := catalog.Ref{Subject: schema.Qualify(s.context, v.Subject), Version: v.Version}
	s.seen[ref] = v.ID
	s.noteHolder(s.context, ref, v.ID)
	context, bare := schema.SplitSubject(ref.Subject)
	if s.wanted[ref.Subject] && context == s.context {
		listed := &entry{version: version{id: v.ID}}
		// AxonOps leaves metadata and rules out of its list, and Karapace does not mark a deleted version. A sample would
		// miss the few that are affected. So each item must show for itself that it is whole, by a GUID that is its hash.
		if item.Get("deleted").Type == gjson.False && v.GUID != "" && v.GUID == v.Definition.GUID() {
			listed.answer = []byte(item.Raw)
		} else if v.Type == schema.Protobuf {
			listed.protobuf = strings.Clone(item.Get("schema").Raw)
		}
		if s.subjects[ref.Subject] == nil {
			s.subjects[ref.Subject] = map[int]*entry{}
		}
		s.subjects[ref.Subject][ref.Version] = listed
	}
	return strings.HasPrefix(bare, s.prefix)
}

// hasAll reports whether each page went on from the one before, and each of some subjects was among them.
func (s *scan) hasAll(names []name) bool {
	listed := map[string]bool{}
	for ref := range s.seen {
		listed[ref.Subject] = true
	}
	return !s.hasGap && !slices.ContainsFunc(names, func(n name) bool { return !listed[schema.Qualify(s.context, n.text)] })
}

// hidesNothing asks for the holders of some IDs that the list skips. If there are any, or the
// credentials may not know, the list is only a part of the registry, and any ID may have a holder outside it.
func (s *scan) hidesNothing(ctx context.Context) bool {
	ids := slices.Compact(slices.Sorted(maps.Values(s.seen)))
	var skipped []int
	for i, id := range ids {
		if i == 0 && id > 1 {
			skipped = append(skipped, id-1)
		}
		if i == len(ids)-1 || ids[i+1] > id+1 {
			skipped = append(skipped, id+1)
		}
	}
	for i := len(skipped) - 1; i >= 0; i -= 1 + len(skipped)/gapSamples {
		holders, reply, err := registry.ReadAll[schema.Version](ctx, s.client, registry.Holders(skipped[i], schema.Qualify(s.context, "")))
		if err != nil || reply.Refusal() != nil || len(holders) > 0 {
			return false
		}
	}
	return true
}
