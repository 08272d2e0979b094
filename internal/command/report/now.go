package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/internal/command/usage"
)

// Health says whether a subject's readers can read what its writers write today.
type Health string

// The healths. A subject has the first that applies.
const (
	Broken   Health = "broken"    // a witness shows it, between a reader and a writer of today
	AtRisk   Health = "at risk"   // the proof is missing, or the writer is not certain
	NotKnown Health = "not known" // the writers are not known, or the version of a reader
	Sound    Health = "sound"
)

// A Break is a reader that does not fit a writer, or a writer of a version that may not be written.
type Break struct {
	Subject string `json:"subject"`
	Owner   string `json:"owner,omitempty"`
	Health  Health `json:"now"`
	// Reader is the version that the Readers are built against. It is zero if the trouble is the writers' alone.
	Reader  int      `json:"reader,omitempty"`
	Readers []string `json:"readers,omitempty"`
	Writer  int      `json:"writer"`
	Writers []string `json:"writers,omitempty"`
	Message string   `json:"message"`
	Advice  string   `json:"advice"`
	// Finding is the first of the pair's cell in the matrix.
	Finding *compat.Finding `json:"finding,omitempty"`
}

// A flow is the evidence that a version's data may reach readers today.
type flow struct {
	*usage.Version
	writers []string // declared, or running
	ended   []string // have written it last, and have no running pod: perhaps jobs that will run again
	// presumed is set for the active version of a subject that has no known writer.
	presumed bool
}

func (f flow) written() bool { return len(f.writers) > 0 || len(f.ended) > 0 || f.presumed }

func writesNow(u *usage.User) bool { return u.Role == usage.Writer && (u.Declared || u.Running > 0) }

func declaredReader(u *usage.User) bool { return u.Role == usage.Reader && u.Declared }

// flows returns one for each version that has users or is active.
func (c *Contract) flows() (flows []flow) {
	last := map[string]*usage.User{} // each writer's latest use
	for _, v := range c.Versions {
		for _, u := range v.Users {
			if before := last[u.Workload]; u.Role == usage.Writer && (before == nil || writesNow(u) || !writesNow(before) && !u.LastSeen.Before(before.LastSeen)) {
				last[u.Workload] = u
			}
		}
	}
	for _, v := range slices.Backward(c.Versions) {
		if len(v.Users) > 0 || v.Number == c.Active {
			ended := v.Workloads(func(u *usage.User) bool { return last[u.Workload] == u && !writesNow(u) })
			flows = append(flows, flow{v, v.Workloads(writesNow), ended, len(last) == 0 && v.Number == c.Active})
		}
	}
	return flows
}

// examine sets each declared reader against all that is written.
func (c *Contract) examine() {
	flows := c.flows()
	var written, read []int
	for _, f := range flows {
		if f.written() {
			written = append(written, f.Number)
		}
		if slices.ContainsFunc(f.Users, declaredReader) {
			read = append(read, f.Number)
		}
	}
	for _, f := range flows {
		for _, reader := range read {
			if b, found := c.misfit(c.Version(reader), f); found {
				b.Advice = c.remedy(b, append(slices.Clone(written), f.Number), read)
				c.Breaks = append(c.Breaks, b)
			}
		}
		if f.State != "" && len(f.writers) > 0 {
			c.Breaks = append(c.Breaks, Break{
				Subject: c.Name, Owner: c.Owner, Health: AtRisk, Writer: f.Number, Writers: f.writers,
				Message: fmt.Sprintf("v%d, which is marked %s, is written by %s. A new pod that looks it up is refused.", f.Number, f.State, usage.List(f.writers)),
				Advice:  fmt.Sprintf("Move %s to another version, or make v%d writable with bundle reissue.", usage.List(f.writers), f.Number),
			})
		}
	}
	slices.SortStableFunc(c.Breaks, brokenFirst)
	switch {
	case len(c.Breaks) > 0:
		c.Now = c.Breaks[0].Health
	case len(read) == 0 || len(written) == 0 || len(c.UndeclaredReaders()) > 0:
		c.Now = NotKnown
	default:
		c.Now = Sound
	}
}

func (h Health) severity() int { return slices.Index([]Health{AtRisk, Broken}, h) + 1 }

func brokenFirst(a, b Break) int { return b.Health.severity() - a.Health.severity() }

// misfit returns what goes wrong between the readers of one version and the data of another, if anything does.
func (c *Contract) misfit(reader *usage.Version, f flow) (Break, bool) {
	cell := c.cell(reader.Number, f.Number)
	b := Break{Subject: c.Name, Owner: c.Owner, Health: AtRisk, Reader: reader.Number, Readers: reader.Workloads(declaredReader), Writer: f.Number}
	// A deserializer asks for an ID when it meets a message that has it.
	met := f.Workloads(func(u *usage.User) bool {
		return u.OwnVersion == strconv.Itoa(reader.Number) && u.Running > 0 && slices.Contains(u.Via, "id")
	})
	if cell.Verdict == compat.Safe || !f.written() && len(met) == 0 {
		return Break{}, false
	}
	if cell.Verdict == compat.Breaks && len(f.writers)+len(met) > 0 {
		b.Health = Broken
	}
	var source string
	switch {
	case len(f.writers) > 0:
		b.Writers, source = f.writers, "written by "+usage.List(f.writers)
	case len(met) > 0:
		b.Readers, source = met, "which has reached a running pod"
	case f.presumed:
		source = "which is active, though no writer is known"
	default:
		b.Writers, source = f.ended, "last written by "+usage.List(f.ended)+", whose pods have ended"
	}
	b.Message = fmt.Sprintf("%s, on v%d, %s data of v%d, %s.", usage.List(b.Readers), b.Reader, failsToRead(cell.Verdict), b.Writer, source)
	if len(cell.Findings) > 0 {
		first := cell.Findings[0] // a copy, which does not keep the others in memory
		b.Finding = &first
	} else {
		b.Message += " The two versions were not compared."
	}
	return b, true
}

// remedy names a version for the readers that is proved to read all that is
// written, and one for the writers that every declared reader is proved to read.
func (c *Contract) remedy(b Break, written, read []int) string {
	var moves []string
	for _, to := range slices.Concat([]int{b.Writer}, c.Compared) {
		if !slices.ContainsFunc(written, func(writer int) bool { return c.verdict(to, writer) != compat.Safe }) && !c.Version(to).Deleted {
			moves = append(moves, fmt.Sprintf("%s to v%d", usage.List(b.Readers), to))
			break
		}
	}
	for _, to := range slices.Backward(c.Compared) {
		if v := c.Version(to); len(b.Writers) > 0 && v.State == "" && !v.Deleted &&
			!slices.ContainsFunc(read, func(reader int) bool { return c.verdict(reader, to) != compat.Safe }) {
			moves = append(moves, fmt.Sprintf("%s to v%d", usage.List(b.Writers), to))
			break
		}
	}
	if len(moves) == 0 {
		return "No version is proved to fit all. Bring the readers and the writers to one version."
	}
	return "Move " + strings.Join(moves, ", or move ") + "."
}
