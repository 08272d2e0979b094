package credentials

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
)

// A Secret is given in a variable or in a file, not both. Only a file can rotate.
type Secret struct {
	Value, File string
	origin      string // for messages, if it came from neither our flag nor our variable
}

func (s Secret) given() bool { return s != Secret{} }

// open returns the source of a secret such as "bearer-token", or nil if none is given.
func (s Secret) open(name string, log *slog.Logger, parse func(string) (string, error)) (*source[string], error) {
	flag, variable := "--"+name+"-file", "SCHEMACAR_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))
	line := func(texts []string) (*string, error) {
		text := strings.TrimSpace(s.Value + strings.Join(texts, ""))
		if text == "" {
			return nil, errors.New("it is empty")
		}
		if strings.ContainsFunc(text, unicode.IsControl) {
			return nil, errors.New("want one line of text")
		}
		value, err := parse(text)
		return &value, err
	}
	switch {
	case s.Value != "" && s.File != "":
		return nil, fmt.Errorf("both %s and %s are set; choose one", flag, variable)
	case s.Value != "":
		return newSource(cmp.Or(s.origin, variable), log, line)
	case s.File != "":
		return newSource(cmp.Or(s.origin, flag), log, line, s.File)
	}
	return nil, nil
}

// basic turns "user:password" into an Authorization header.
func basic(text string) (string, error) {
	if !strings.Contains(text, ":") {
		return "", errors.New("want user:password")
	}
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(text)), nil
}

// bearer turns a token, which may already name its scheme, into an Authorization header.
func bearer(text string) (string, error) {
	words := strings.Fields(text)
	if len(words) == 2 && strings.EqualFold(words[0], "Bearer") {
		words = words[1:]
	}
	if len(words) != 1 || !httpguts.ValidHeaderFieldValue(words[0]) {
		return "", errors.New("want one token, with no spaces")
	}
	return "Bearer " + words[0], nil
}

// ParseHeaders reads lines of "Name: value", skipping blank ones and comments.
func ParseHeaders(text string) (http.Header, error) {
	reserved := []string{
		"Accept-Encoding", "Connection", "Content-Length", "Content-Type", "Host", "Proxy-Authorization",
		"Transfer-Encoding", "Upgrade", ClusterHeader, PoolHeader,
	}
	header := http.Header{}
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		name, value, _ := strings.Cut(line, ":")
		name, value = http.CanonicalHeaderKey(strings.TrimSpace(name)), strings.TrimSpace(value)
		if value == "" || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf(`header %d is not "Name: value"`, i+1)
		}
		if slices.Contains(reserved, name) {
			return nil, fmt.Errorf("%s is set by schemacar, or by a flag of its own", name)
		}
		header.Add(name, value)
	}
	return header, nil
}
