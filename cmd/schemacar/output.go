package main

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"strings"

	"github.com/schemacar/schemacar/internal/text/terminal"
)

// errCheckFailed is exit status 1 for a command that has printed why.
var errCheckFailed = errors.New("the check failed")

// An inputError is a wrong call or unreadable input: exit status 2. Any other error is 1.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// badInput marks an error as the caller's. It leaves nil as it is.
func badInput(err error) error {
	if err == nil {
		return nil
	}
	return inputError{err}
}

// interruption replaces an error that came after a signal, unless the command has
// said so itself: it would blame a server or an input for what the signal cut short.
func interruption(err error) error {
	switch {
	case errors.Is(err, errCheckFailed):
		return errCheckFailed
	case strings.HasPrefix(err.Error(), "interrupted"):
		return err
	}
	return errors.New("interrupted")
}

// withoutPasswords hides the credentials of any URL in a message. The flag
// parser quotes an argument that it did not expect, and that may be a URL.
func withoutPasswords(message string) string {
	return regexp.MustCompile(`(?i)(https?://)[^\s"]*@`).ReplaceAllString(message, "$1***@")
}

// withoutQueries does the same for a query, which in a presigned URL is the secret.
func withoutQueries(message string) string {
	return regexp.MustCompile(`(?i)(https?://[^\s"?]*\?)[^\s"]*`).ReplaceAllString(message, "$1***")
}

// jsonFlag is for the commands that print a report.
type jsonFlag struct {
	JSON bool `help:"Print JSON."`
}

// show prints a report, and fails the command unless its check passed.
func (f jsonFlag) show(c console, report interface{ Text() string }, passed bool) (err error) {
	if f.JSON {
		err = printJSON(c.out, report)
	} else {
		_, err = io.WriteString(c.out, report.Text())
	}
	if err == nil && !passed {
		return errCheckFailed
	}
	return err
}

func printJSON[T any](w io.Writer, report T) error {
	encoder := json.NewEncoder(terminal.JSON(w))
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}
