// Package report makes one page about a set of contracts: what is broken now, their versions
// and users, which version reads which, and how a new one can be rolled out and back.
package report

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/catalog"
	"github.com/schemacar/schemacar/internal/command/usage"
	"github.com/schemacar/schemacar/schema"
)

// MaxVersions bounds a matrix, whose cost is the square of its versions.
const MaxVersions = 32

// A Report is usage, with each subject's compatibility added.
type Report struct {
	Breaks []Break `json:"breaks"` // those of all subjects, the broken before those at risk
	Origin string  `json:"origin"` // the bundles or the registry
	*usage.Report
	Contracts []*Contract `json:"subjects"` // takes the place of Subjects in JSON

	versions *catalog.Catalog
}

// A Contract is one subject.
type Contract struct {
	*usage.Subject
	Now           Health  `json:"now"`
	Breaks        []Break `json:"-"`
	Compatibility string  `json:"compatibility,omitempty"`
	// Compared lists the versions in the matrix, in ascending order.
	Compared []int `json:"compared"`
	// Matrix has a row for each compared version as the reader, and a column for each as the writer.
	// Only the contract that Unpacked returns has it.
	Matrix   [][]Cell  `json:"matrix"`
	Rollouts []Rollout `json:"rollouts"` // newest first
	// Texts is filled only while the contract is written as JSON.
	Texts []*Text `json:"schemas"`

	packed []byte
}

// A Cell says what happens when one version reads data that another wrote.
type Cell struct {
	Reader  int            `json:"reader"`
	Writer  int            `json:"writer"`
	Verdict compat.Outcome `json:"verdict"`
	// Refused is set if the registry's rules call the pair incompatible, whatever happens to data.
	Refused  bool             `json:"registryRefuses"`
	Findings []compat.Finding `json:"findings,omitempty"`
}

// New compares the versions of each subject: those that somebody needs, the
// active one, and the newest few.
func New(ctx context.Context, origin string, versions *catalog.Catalog, found *usage.Report, newest int) (*Report, error) {
	r := &Report{Breaks: []Break{}, Origin: origin, Report: found, Contracts: make([]*Contract, len(found.Subjects)), versions: versions}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for i, subject := range found.Subjects {
		r.Contracts[i] = &Contract{Subject: subject, Compared: []int{}, Rollouts: []Rollout{}}
		group.Go(func() error {
			if err := r.Contracts[i].compare(ctx, versions, newest); err != nil {
				return fmt.Errorf("subject %q: %w", subject.Name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for _, c := range r.Contracts {
		r.Breaks = append(r.Breaks, c.Breaks...)
	}
	slices.SortStableFunc(r.Breaks, brokenFirst)
	return r, nil
}

// mostUrgentFirst returns what is broken or at risk, then what needs care in its rollout, then the rest.
func (r *Report) mostUrgentFirst() []*Contract {
	care := func(c *Contract) int {
		if c.Newest() == nil {
			return 0
		}
		return slices.Index([]Order{EitherOrder, ProducersFirst, ConsumersFirst, NotProved, NewSubject}, c.Newest().Order)
	}
	return slices.SortedStableFunc(slices.Values(r.Contracts), func(a, b *Contract) int {
		return cmp.Or(b.Now.severity()-a.Now.severity(), care(b)-care(a))
	})
}

func (c *Contract) compare(ctx context.Context, versions *catalog.Catalog, newest int) error {
	settings, err := versions.Settings(ctx, c.Name)
	if err != nil {
		return err
	}
	c.Compatibility = settings.Compatibility
	var sources []schema.Source
	for _, number := range c.choose(newest) {
		entry, err := versions.Version(ctx, c.Name, number)
		if catalog.IsNotFound(err) {
			continue // in use, and not bundled: every rollout past it says so
		} else if err != nil {
			return err
		}
		c.Compared, sources = append(c.Compared, number), append(sources, entry.Source)
	}
	options := compat.Options{Mode: compat.Backward, Lenient: settings.Lenient, Dialect: settings.Dialect, AssertFormat: settings.AssertFormat}
	for _, reader := range sources {
		var row []Cell
		for _, writer := range sources {
			if err := ctx.Err(); err != nil {
				return err
			}
			row = append(row, newCell(reader, writer, options))
		}
		c.Matrix = append(c.Matrix, row)
	}
	c.examine()
	c.plan()
	return c.pack()
}

// choose returns the numbers of the versions to compare, in ascending order.
func (c *Contract) choose(newest int) []int {
	var first, rest []int
	for i, v := range slices.Backward(c.Versions) {
		switch age := len(c.Versions) - i; {
		case c.matters(v) || age <= 2:
			first = append(first, v.Number)
		case age <= newest:
			rest = append(rest, v.Number)
		}
	}
	chosen := slices.Concat(first, rest)
	chosen = chosen[:min(len(chosen), MaxVersions)]
	slices.Sort(chosen)
	return chosen
}

func (c *Contract) matters(v *usage.Version) bool { return v.Needed() || v.Number == c.Active }

func newCell(reader, writer schema.Source, options compat.Options) Cell {
	cell := Cell{Reader: reader.Version, Writer: writer.Version, Verdict: compat.Safe}
	if cell.Reader == cell.Writer {
		return cell
	}
	result, err := compat.Check(reader, []schema.Source{writer}, options)
	if err == nil && options.Lenient && cell.Reader < cell.Writer {
		// Leniency excuses what a newer reader has added. What only an older one has was removed, so its data is judged without it.
		lenient := result.Registry
		options.Lenient = false
		result, err = compat.Check(reader, []schema.Source{writer}, options)
		result.Registry = lenient
	}
	if err != nil { // one schema that cannot be parsed must not cost the whole report
		cell.Verdict, cell.Findings = compat.Unknown, []compat.Finding{{Type: "NOT_COMPARED", Path: "#/", Message: err.Error()}}
		return cell
	}
	cell.Verdict, cell.Refused = result.Data.Verdict, result.Registry.Refuses()
	var witnessed, others []compat.Finding
	for _, f := range usage.Reasons(result) {
		// These speak of an old and a new schema, where a cell has a reader and a writer.
		f.Readers, f.Against, f.Version, f.File, f.Line = "", "", 0, "", 0
		if f.Witness != nil {
			witnessed = append(witnessed, f)
		} else {
			others = append(others, f)
		}
	}
	cell.Findings = slices.Concat(witnessed, others)
	return cell
}

// cell has no findings if either version is not in the matrix.
func (c *Contract) cell(reader, writer int) Cell {
	row, column := slices.Index(c.Compared, reader), slices.Index(c.Compared, writer)
	switch {
	case reader == writer:
		return Cell{Verdict: compat.Safe}
	case row < 0 || column < 0:
		return Cell{Verdict: compat.Unknown}
	}
	return c.Matrix[row][column]
}

func (c *Contract) verdict(reader, writer int) compat.Outcome { return c.cell(reader, writer).Verdict }

// LeftOut returns the versions that are not in the matrix.
func (c *Contract) LeftOut() (numbers []int) {
	for _, v := range c.Versions {
		if !slices.Contains(c.Compared, v.Number) {
			numbers = append(numbers, v.Number)
		}
	}
	return numbers
}

// Problems returns the cells that have findings: those that matter now, and then the newest versions' first.
func (c *Contract) Problems() []Cell {
	cells := slices.DeleteFunc(slices.Concat(c.Matrix...), func(cell Cell) bool { return len(cell.Findings) == 0 })
	slices.Reverse(cells)
	severity := map[[2]int]int{}
	for _, b := range c.Breaks {
		severity[[2]int{b.Reader, b.Writer}] = b.Health.severity()
	}
	slices.SortStableFunc(cells, func(a, b Cell) int {
		return cmp.Or(severity[[2]int{b.Reader, b.Writer}]-severity[[2]int{a.Reader, a.Writer}], max(b.Reader, b.Writer)-max(a.Reader, a.Writer))
	})
	return cells
}
