package avro

import (
	"errors"
	"fmt"

	"github.com/schemacar/schemacar/internal/rules/verdict"
	"github.com/schemacar/schemacar/internal/syntax/avrofile"
	"github.com/schemacar/schemacar/internal/syntax/work"
)

// Data says whether reader gets from the binary form all that writer put in,
// with the same meaning. A field that the reader no longer declares is no loss.
// A witness is a whole value of the writer in Avro's JSON encoding.
//
// Safe holds for a decoder that follows the specification and for Apache
// Avro's Java decoder. Where only the latter would fail, the outcome is unknown.
func Data(reader, writer *Schema) verdict.Data {
	c := dataCheck{
		lab: newLab(reader, writer), java: newJavaView(reader),
		budget: maxSteps, defaults: maxDefaults, seen: map[pair]bool{},
	}
	root := &site{pair: pair{reader.root, writer.root}}
	c.visit(root)
	// Breadth first, so that each pair is met by its shortest way and has a small witness.
	for i := 0; i < len(c.queue) && c.budget >= 0; i++ {
		c.compare(c.queue[i])
	}
	c.javaRenames(root, writer)
	complete := c.budget >= 0
	// Guessing at renames comes last and has its own budget, so that it cannot hide a certain break.
	c.budget = maxRenameSteps
	for _, search := range c.renameSearches {
		search()
	}
	if !complete || c.budget < 0 || c.untried && !c.Broken() {
		c.Doubt(tooComplex(reader, writer))
	}
	return c.Data()
}

type dataCheck struct {
	verdict.Tally
	lab              *lab
	java             *javaView
	budget, defaults work.Budget
	seen             map[pair]bool
	queue            []*site
	renameSearches   []func()
	untried          bool // a suspected break was too large to try
}

// wordingCost is the share of the budget that a finding takes, besides its path.
const wordingCost = 50

func (c *dataCheck) doubt(at *site, f verdict.Finding) {
	c.budget.Spend(wordingCost + at.depth)
	c.Doubt(f)
}

// suspect records f as a break if the experiment confirms it, and else as a doubt.
func (c *dataCheck) suspect(f verdict.Finding, e experiment) {
	if !c.budget.Spend(wordingCost+e.at.depth) || c.Full() {
		return
	}
	witness, seen, err := c.lab.confirm(e)
	if err != nil {
		f.Message += fmt.Sprintf(", but %v", err)
		c.untried = c.untried || errors.Is(err, errTooLarge) || errors.Is(err, errSchemaTooLarge) || errors.Is(err, errLabSpent)
		c.doubt(e.at, f)
		return
	}
	f.Witness, f.Message = witness, f.Message+": "+seen
	c.Break(f)
}

func (c *dataCheck) visit(at *site) {
	if at.depth > maxDepth {
		c.budget = -1
	}
	if c.budget.Spend(1) && !c.seen[at.pair] {
		c.seen[at.pair], c.queue = true, append(c.queue, at)
	}
}

func (c *dataCheck) compare(at *site) {
	switch r, w := at.r, at.w; {
	case w.Kind == avrofile.Union:
		c.writerUnion(at)
	case r.Kind == avrofile.Union:
		c.readerUnion(at, nil)
	case r.Kind != w.Kind && !avrofile.Promotes(r.Kind, w.Kind):
		c.suspect(typeMismatch(at), experiment{at: at})
	case r.Items != nil:
		c.visit(at.items())
	case !r.AnswersTo(w):
		c.suspect(nameMismatch(at), experiment{at: at})
		c.content(at)
	default:
		c.javaName(at)
		c.content(at)
	}
}

func (c *dataCheck) content(at *site) {
	switch {
	case at.r.Kind == avrofile.Record:
		c.record(at)
	case at.r.Kind == avrofile.Enum:
		c.enum(at)
	case at.r.Size != at.w.Size:
		c.suspect(sizeMismatch(at), experiment{at: at})
	default:
		c.scalar(at)
	}
}

func (c *dataCheck) writerUnion(at *site) {
	readAs := map[*node]*node{} // the first named branch of the writer that each type of the reader takes
	for i := 0; i < len(at.w.Branches) && c.budget >= 0; i++ {
		branch := at.writerBranch(i)
		if at.r.Kind == avrofile.Union {
			branch = c.readerUnion(branch, at.w)
		} else {
			c.visit(branch)
		}
		if branch == nil || branch.w.Name == "" || branch.r.Kind != branch.w.Kind || !branch.r.AnswersTo(branch.w) {
			continue
		}
		if first := readAs[branch.r]; first != nil {
			c.merged(branch, first)
		} else {
			readAs[branch.r] = branch.w
		}
	}
}

// readerUnion returns the site of the branch that reads at.w, or nil. The
// writer's type is a branch of within, unless that is nil.
func (c *dataCheck) readerUnion(at *site, within *node) *site {
	candidates, steps := at.r.Candidates(at.w)
	c.budget.Spend(steps)
	branch := avrofile.Choose(candidates, at.w)
	if branch == nil {
		c.suspect(missingBranch(at), experiment{at: at})
		return nil
	}
	c.javaBranch(at, within, branch, len(candidates))
	chosen := at.child(branch, at.w)
	c.visit(chosen)
	return chosen
}

func (c *dataCheck) merged(at *site, first *node) {
	c.suspect(at.useFinding("UNION_BRANCHES_MERGED",
		fmt.Sprintf("%s can be %s or %s for the writer, and the reader takes both for %s", at.subject(), first.Name, at.w.Name, at.r.Name),
		"keep a branch for each"),
		// To arrive at the site is to have been read as at.r.
		experiment{at: at, wrong: func(_, _ decoded) string { return "the reader cannot tell which was written" }})
}

func (c *dataCheck) enum(at *site) {
	if !c.budget.Spend(len(at.w.Symbols)) {
		return
	}
	lost := lostSymbols(at.pair)
	if len(lost) == 0 {
		return
	}
	f := missingSymbols(at)
	if at.r.Fallback != "" {
		f.Type, f.Fix = "ENUM_SYMBOL_REPLACED", "keep every symbol that is written, and give readers a new one before anything writes it"
		f.Message = fmt.Sprintf("the reader's %s lacks the writer's %s, and puts its default in their place", at.r, listed(lost))
	}
	c.suspect(f, experiment{at: at, value: text(lost[0]), wrong: changed(at.pair)})
}
