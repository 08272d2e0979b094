package jsonschema

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	lib "github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/schemacar/schemacar/internal/rules/jsonschema/formats"
	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/jsontree"
	"github.com/schemacar/schemacar/internal/syntax/work"
	"github.com/schemacar/schemacar/schema"
)

// Options say how to read what a schema's text leaves open.
type Options struct {
	// Dialect applies where there is no $schema: draft-04, draft-06, draft-07
	// (the default), 2019-09 or 2020-12.
	Dialect string
	// AssertFormat makes a value that does not fit its `format` invalid.
	AssertFormat bool
}

// A Schema is a compiled schema with all that it refers to. Any number of goroutines may use it.
type Schema struct {
	options  Options
	budgets  budgets
	files    *files
	root     *node
	nodes    map[*lib.Schema]*node
	nodeAt   map[*jsontree.Value]*node
	ordered  []*node // the root first, and the same for the same text
	compiled *lib.Schema
	meter    *meter
	// loop is a subschema that reaches itself, or too many others in a row,
	// without stepping into the document. No document can be judged then.
	loop *node
}

// budgets are the steps that each kind of walk may take. Each comes to a few tenths of a second.
type budgets struct{ registry, solver, validation work.Budget }

var fullBudgets = budgets{registry: 600_000, solver: 3_000_000, validation: 300_000}

// Parse compiles a schema. A $ref resolves within the text and source.Imports only.
func Parse(source schema.Source, o Options) (*Schema, error) {
	dialect := strings.TrimSpace(o.Dialect)
	draft, err := draftOf(cmp.Or(dialect, "draft-07"))
	if err != nil {
		return nil, err
	}
	s := &Schema{options: o, budgets: fullBudgets, nodes: map[*lib.Schema]*node{}, nodeAt: map[*jsontree.Value]*node{}, meter: &meter{}}
	if s.files, err = readFiles(source, draft, dialect == ""); err != nil {
		return nil, err
	}
	patterns := newPatterns(s.meter)
	compiler := lib.NewCompiler()
	compiler.DefaultDraft(draft)
	compiler.UseLoader(s.files)
	compiler.UseRegexpEngine(patterns.compile)
	formats.Register(compiler)
	if o.AssertFormat {
		compiler.AssertFormat()
	}
	if s.compiled, err = compiler.Compile(s.files.root.url); err != nil {
		return nil, s.files.explain(err)
	}
	s.root = s.adopt(s.compiled)
	// A $dynamicRef can lead to subschemas that nothing else does.
	for _, location := range s.files.dynamicAnchors() {
		if anchor, err := compiler.Compile(location); err == nil {
			s.adopt(anchor)
		}
	}
	for i := 0; i < len(s.ordered); i++ { //nolint:intrange // adopt makes it longer
		if n := s.ordered[i]; n.has("additionalItems") && n.AdditionalItems == nil && n.DraftVersion < 2019 {
			if idle, err := compiler.Compile(n.Location + "/additionalItems"); err == nil {
				n.idleItems = idle
				s.adopt(idle)
			}
		}
	}
	if patterns.budget.Spent() {
		return nil, s.files.root.errorAt(0, "its patterns together are past the limit on their size")
	}
	s.bindReferences()
	s.loop = s.findLoop()
	s.installMeter()
	return s, nil
}

var dialectNoise = regexp.MustCompile(`^https?://|json-?schema(\.org)?|draft|schema|[-_/#. v]`)

// draftOf takes any usual spelling of a dialect, its URL included.
func draftOf(dialect string) (*lib.Draft, error) {
	switch strings.TrimLeft(dialectNoise.ReplaceAllString(strings.ToLower(dialect), ""), "0") {
	case "4":
		return lib.Draft4, nil
	case "6":
		return lib.Draft6, nil
	case "7":
		return lib.Draft7, nil
	case "2019", "201909":
		return lib.Draft2019, nil
	case "2020", "202012":
		return lib.Draft2020, nil
	}
	return nil, fmt.Errorf("unknown JSON Schema dialect %q: use draft-04, draft-06, draft-07, 2019-09 or 2020-12", dialect)
}

// explain turns the compiler's error into one that names a file and a line.
func (fs *files) explain(err error) error {
	var (
		invalid *lib.SchemaValidationError
		refusal *lib.ValidationError
		load    *lib.LoadURLError
		missing *lib.JSONPointerNotFoundError
		anchor  *lib.AnchorNotFoundError
	)
	switch {
	case errors.As(err, &invalid) && errors.As(invalid.Err, &refusal):
		if f, tokens := fs.locate(invalid.URL); f != nil {
			cause := deepestCause(refusal)
			tokens = append(tokens, cause.InstanceLocation...)
			return f.errorAt(f.place(f.tree, tokens).Line, fmt.Sprintf("not a valid schema: %s %s", pointer(tokens), describe(cause.ErrorKind, f.find(tokens))[0].text))
		}
	case errors.As(err, &load) && errors.Is(load.Err, errNotImported):
		return fs.unresolved(load.URL, "is not among the schema's references, and nothing is read from disk or network")
	case errors.As(err, &load):
		return load.Err
	case errors.As(err, &missing):
		return fs.unresolved(missing.URL, "points at nothing")
	case errors.As(err, &anchor):
		return fs.unresolved(anchor.Reference, "names an anchor that does not exist")
	}
	return fs.root.errorAt(0, strings.NewReplacer(rootName, "", origin, "").Replace(err.Error()))
}

// deepestCause returns the failure that lies furthest into the document, which tends to be the real one.
func deepestCause(e *lib.ValidationError) *lib.ValidationError {
	var deepest *lib.ValidationError
	for _, cause := range e.Causes {
		cause = deepestCause(cause)
		if deepest == nil || cmp.Or(
			cmp.Compare(len(cause.InstanceLocation), len(deepest.InstanceLocation)),
			slices.Compare(deepest.InstanceLocation, cause.InstanceLocation)) > 0 {
			deepest = cause
		}
	}
	return cmp.Or(deepest, e)
}

// placeOf returns the line that a path of keywords leads to, through references, or the nearest one on the way.
func (s *Schema) placeOf(path []string) verdict.Place {
	n, at, _ := s.follow(path)
	return n.file.place(at, nil)
}

// follow returns the last subschema and value on a path, and whether that is its end.
func (s *Schema) follow(path []string) (n *node, at *jsontree.Value, whole bool) {
	n, at = s.root, s.root.at
	for _, token := range path {
		for hops := 0; at.Find(token) == nil && at == n.at && len(n.targets) > 0 && hops < maxNesting; hops++ {
			n = n.targets[0]
			at = n.at
		}
		if at.Find(token) == nil {
			return n, at, false
		}
		at = at.Find(token)
		n = cmp.Or(s.nodeAt[at], n)
	}
	return n, at, true
}
