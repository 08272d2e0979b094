package avro

import (
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/avrofile"
)

// A pair is a type of the reader and the writer's type that it must read.
type pair struct{ r, w *node }

// A site is a pair together with the way to it from the roots.
type site struct {
	pair
	parent *site
	rf, wf *field // set if the way from the parent leads through fields
	branch int    // the position of w, if the parent's w is a union
	// restart makes the path begin anew here, as Apache Avro's does inside a reader's union.
	restart bool
	depth   int
}

func (s *site) child(r, w *node) *site {
	return &site{pair: pair{r, w}, parent: s, depth: s.depth + 1}
}

func (s *site) items() *site { return s.child(s.r.Items, s.w.Items) }

func (s *site) field(rf, wf *field) *site {
	child := s.child(rf.Type, wf.Type)
	child.rf, child.wf = rf, wf
	return child
}

func (s *site) writerBranch(i int) *site {
	child := s.child(s.r, s.w.Branches[i])
	child.branch = i
	return child
}

// path is the site's place in Apache Avro's notation, with more segments after it.
func (s *site) path(more ...string) string {
	var steps []string
	for ; s.parent != nil && !s.restart; s = s.parent {
		switch above := s.parent; {
		case s.rf != nil:
			steps = append(steps, "fields/"+strconv.Itoa(s.rf.Index)+"/type")
		case above.w.Kind == avrofile.Union:
			steps = append(steps, strconv.Itoa(s.branch))
		case above.r.Kind == avrofile.Array:
			steps = append(steps, "items")
		case above.r.Kind == avrofile.Map:
			steps = append(steps, "values")
		}
	}
	slices.Reverse(steps)
	return "/" + strings.Join(append(steps, more...), "/")
}

// holder returns the nearest site, at or above s, that is a field's, or else the root.
func (s *site) holder() *site {
	for s.rf == nil && s.parent != nil {
		s = s.parent
	}
	return s
}

// subject names the values at the site in a message.
func (s *site) subject() string {
	holder, name := s.holder(), "the value"
	if holder.rf != nil {
		name = holder.rf.String()
	}
	for ; s != holder; s = s.parent {
		if s.parent.r.Items == s.r {
			return "an item of " + name
		}
	}
	return name
}

// finding describes a change to the definitions of the site's types.
func (s *site) finding(kind, path, message, fix string) verdict.Finding {
	return verdict.Finding{
		Type: kind, Path: path, Message: message, Fix: fix,
		Reader: verdict.Place(s.r.Place), Writer: verdict.Place(s.w.Place),
	}
}

// useFinding describes a change in which types are used at the site. A named
// type may be defined far from there, so its place is that of the field.
func (s *site) useFinding(kind, message, fix string) verdict.Finding {
	f := s.finding(kind, s.path(), message, fix)
	if holder := s.holder(); holder.rf != nil {
		if s.r.Name != "" {
			f.Reader = verdict.Place(holder.rf.Place)
		}
		if s.w.Name != "" {
			f.Writer = verdict.Place(holder.wf.Place)
		}
	}
	return f
}

// fieldFinding describes a change to one field of the site's reader. The writer's may be nil.
func (s *site) fieldFinding(kind string, rf, wf *field, message, fix string) verdict.Finding {
	f := s.finding(kind, s.path("fields", strconv.Itoa(rf.Index)), message, fix)
	f.Reader = verdict.Place(rf.Place)
	if wf != nil {
		f.Writer = verdict.Place(wf.Place)
	}
	return f
}
