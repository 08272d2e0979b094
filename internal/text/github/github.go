// Package github writes the workflow commands by which GitHub Actions shows a message at a line of a pull request.
package github

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/schemacar/schemacar/internal/text/terminal"
)

// An Annotation is a message. It may lack a file, and then a line.
type Annotation struct {
	Severity       string // error, warning or notice
	Title, Message string
	File           string
	Line           int
}

var (
	data     = strings.NewReplacer("%", "%25", "\n", "%0A")
	property = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
)

// Command returns one line. GitHub finds a file by its path below workspace, which may be empty.
func (a Annotation) Command(workspace string) string {
	var place string
	if a.File != "" {
		place = "file=" + property.Replace(terminal.Line(inWorkspace(workspace, a.File))) + ","
		if a.Line > 0 {
			place += fmt.Sprintf("line=%d,", a.Line)
		}
	}
	return fmt.Sprintf("::%s %stitle=%s::%s\n", a.Severity, place, property.Replace(terminal.Line(a.Title)), data.Replace(terminal.Lines(a.Message)))
}

func inWorkspace(workspace, file string) string {
	if absolute, err := filepath.Abs(file); err == nil && workspace != "" {
		if relative, err := filepath.Rel(workspace, absolute); err == nil && filepath.IsLocal(relative) {
			file = relative
		}
	}
	return filepath.ToSlash(filepath.Clean(file))
}
