package decode

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/schemacar/schemacar/internal/text/terminal"
)

// A Stream decodes all that kcat prints, one message at a time and one to a line.
type Stream struct {
	Decoder *Decoder
	Part    Part
	Named   *Frame // if set, it names the schema of every message, and none has a prefix
	JSON    bool
	// Values go to Out, so that they can be piped. Without JSON, all else goes to Remarks.
	Out, Remarks io.Writer
	Summary      Summary

	heading string // the last that was printed
}

// A Summary counts the messages of a stream.
type Summary struct {
	Decoded, Null, Failed int
	Invalid               int // of the decoded: those that fail their JSON Schema
	Malformed             int // of the failed: those for which IsBadInput holds
}

func (s Summary) String() string {
	text := fmt.Sprintf("%d decoded", s.Decoded)
	if s.Invalid > 0 {
		text += fmt.Sprintf(" (%d invalid)", s.Invalid)
	}
	return fmt.Sprintf("%s, %d null, %d failed", text, s.Null, s.Failed)
}

// Run goes on after a message that cannot be decoded. Finding no message at all
// is an error, since a kcat that failed must not pass for a sound topic.
func (s *Stream) Run(ctx context.Context, in io.Reader) error {
	for r, err := range records(in, s.Part) {
		if err != nil {
			return fmt.Errorf("stopped after %s: %w", s.Summary, err)
		}
		report, failure := s.decode(ctx, r)
		if err := ctx.Err(); err != nil {
			return err
		}
		s.count(report, failure)
		if err := s.print(r.Place, report, failure); err != nil {
			return err
		}
	}
	if s.Summary == (Summary{}) {
		return errors.New("there is no message to decode")
	}
	return nil
}

// decode returns neither a report nor an error for Kafka's null.
func (s *Stream) decode(ctx context.Context, r record) (*Report, error) {
	if r.damage != nil {
		return nil, MalformedError{r.damage}
	}
	if r.data == nil {
		return nil, nil
	}
	frame, err := s.frame(r)
	if err != nil {
		return nil, MalformedError{err}
	}
	report, err := s.Decoder.Decode(ctx, frame)
	// Text may well hold U+FFFD. Within a number, its bytes would read as another number.
	if r.suspect > 0 && err == nil && bytes.Count(report.Value, replacement) < r.suspect {
		return nil, MalformedError{errRewritten}
	} else if r.suspect > 0 && err != nil {
		return nil, fmt.Errorf("%w; %w", err, errRewritten)
	}
	return report, err
}

func (s *Stream) frame(r record) (Frame, error) {
	switch {
	case len(r.data) > MaxMessage:
		return Frame{}, ErrTooLarge
	case s.Named != nil:
		return s.Named.Of(r.data), nil
	case r.id != "":
		return Frame{Ref: Ref{ID: r.id}, Rest: r.data, Detached: true}, nil
	case r.header == nil:
		return Split(r.data)
	}
	named, err := SplitHeader(r.header)
	if err != nil {
		return Frame{}, fmt.Errorf("cannot read the header that names its schema: %w", err)
	}
	return named.Of(r.data), nil
}

func (s *Stream) count(report *Report, failure error) {
	switch {
	case failure != nil:
		s.Summary.Failed++
		if IsBadInput(failure) {
			s.Summary.Malformed++
		}
	case report == nil:
		s.Summary.Null++
	default:
		s.Summary.Decoded++
		if !report.Valid() {
			s.Summary.Invalid++
		}
	}
}

func (s *Stream) print(at Place, report *Report, failure error) error {
	if s.JSON {
		return s.printJSON(at, report, failure)
	}
	if failure != nil {
		s.remark(at, failure.Error())
	}
	if report == nil {
		return nil
	}
	if heading := report.heading(); heading != s.heading {
		s.heading = heading
		s.remark(at, heading)
	}
	for _, n := range report.Notes {
		s.remark(at, n.String())
	}
	_, err := fmt.Fprintf(s.Out, "%s\n", report.Value)
	return err
}

func (s *Stream) remark(at Place, text string) {
	fmt.Fprintln(s.Remarks, terminal.Line(at.String()+": "+text))
}

func (s *Stream) printJSON(at Place, report *Report, failure error) error {
	line := jsonReport{Place: &at, Report: report, Null: report == nil && failure == nil}
	if failure != nil {
		line.Error = failure.Error()
	}
	text, err := line.marshal()
	if err == nil {
		_, err = s.Out.Write(append(text, '\n'))
	}
	return err
}
