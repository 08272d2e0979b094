package confluent

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/schemacar/schemacar/internal/syntax/canon"
	"github.com/schemacar/schemacar/proxy/internal/query"
)

const (
	// maxReferences and maxFields keep a body from taking many times its length in memory.
	maxReferences = 1000
	maxFields     = 64
)

var knownFields = []string{"schema", "schemaType", "references", "metadata", "ruleSet", "id", "version", "guid", "subject", "ts", "deleted"}

func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) } // for reading only

// readBody sets what a query's body and options say.
func (s *spelling) readBody(q *query.Query) {
	switch {
	case q.Kind == query.Lookup || q.Kind == query.Register || q.Kind == query.Check:
		q.Posted = &query.Posted{Body: s.body, Sum: sha256.Sum256(bytesOf(s.body))}
		q.Posted.Unreadable = readPosted(q.Posted)
	case q.Change.Configures:
		q.Change.AddsRules, q.Change.Aliases = addsRules(s.body), gjson.Get(s.body, "alias").Str != ""
	case q.Change.Deletes:
		q.Change.Purges = q.Options.Has("permanent")
	}
}

// readPosted notes the fields that we do not know, which may change the answer.
// Confluent's JavaScript client posts back all that it has read by ID.
func readPosted(p *query.Posted) (err error) {
	if !json.Valid(bytesOf(p.Body)) || !gjson.Parse(p.Body).IsObject() {
		return errors.New("the body is not a JSON object with a schema")
	}
	var names []string
	unknown := map[string]uint64{}
	gjson.Parse(p.Body).ForEach(func(name, value gjson.Result) bool {
		sameName := func(other string) bool { return strings.EqualFold(other, name.Str) }
		switch isKnown := slices.Contains(knownFields, name.Str); {
		case slices.ContainsFunc(names, sameName) || !isKnown && slices.ContainsFunc(knownFields, sameName):
			err = fmt.Errorf("the body has a field that is repeated or misspelled: %.100s", name.Raw)
		case len(names) == maxFields:
			err = fmt.Errorf("the body is past the limit of %d fields", maxFields)
		case name.Str == "references" && value.Get("#").Int() > maxReferences:
			err = fmt.Errorf("the body is past the limit of %d references", maxReferences)
		case !isKnown && value.Type != gjson.Null && value.Type != gjson.False && value.Raw != "[]":
			unknown[name.Str] = digestOf(value)
		}
		names = append(names, name.Str)
		return err == nil
	})
	if err != nil {
		return err
	}
	if json.Unmarshal(bytesOf(p.Body), &p.Version) != nil {
		return errors.New("the body is not a JSON object with a schema")
	}
	if len(unknown) > 0 {
		p.Echoes = func(answers ...query.Answer) bool { return echoes(unknown, answers) }
	}
	if p.Text == "" {
		return errors.New("the body has no schema")
	}
	return nil
}

func echoes(fields map[string]uint64, answers []query.Answer) bool {
	for name, value := range fields {
		if !slices.ContainsFunc(answers, func(a query.Answer) bool { return digestOf(gjson.Get(bodyOf(a).json, gjson.Escape(name))) == value }) {
			return false
		}
	}
	return true
}

// addsRules reports whether a config adds metadata or rules to what is registered.
// A schema that the subject holds without them then becomes a new version.
func addsRules(config string) bool {
	const longest = 1 << 20 // no registry stores a longer one
	if len(config) > longest {
		return true
	}
	parsed, _ := canon.ParseConfig(bytesOf(config))
	return parsed.Adds()
}
