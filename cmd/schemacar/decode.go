package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/schemacar/schemacar/internal/command/decode"
	"github.com/schemacar/schemacar/internal/text/textfile"
)

const maxMessage = 8 << 20

type decodeCmd struct {
	File   string `arg:"" optional:"" default:"-" help:"The message's key or value, or - for standard input, the default."`
	Hex    bool   `xor:"form" help:"The message is written in hex."`
	Base64 bool   `xor:"form" name:"base64" help:"The message is written in base64."`

	IDHeader string `xor:"ref" placeholder:"HEX|BASE64" help:"The value of the header __key_schema_id or __value_schema_id, for a message with no prefix."`
	ID       *int32 `xor:"ref" placeholder:"N" help:"The schema's id, for a message with no prefix."`
	GUID     string `xor:"ref" placeholder:"UUID" help:"The schema's GUID, for a message with no prefix."`
	Message  string `placeholder:"NAME" help:"The Protobuf message, where no indexes settle it."`

	Subject string `placeholder:"SUBJECT" help:"The message's subject. It selects the context, and the subject of --as."`
	As      *int32 `placeholder:"VERSION" help:"Show what a reader built against this version would see."`
	catalogFlags
	JSON bool `help:"Print one JSON object with the value, its schema and the notes."`
}

func (decodeCmd) Help() string {
	return `Examples:

    schemacar decode message.bin --bundle release.tar.gz --trust release.pub
    echo 0000000003000a03412d31 | schemacar decode --hex --as 1 --upstream http://localhost:8081`
}

func (d decodeCmd) Run(ctx context.Context, c console) error {
	query := decode.Query{Subject: d.Subject, Message: d.Message}
	if d.As != nil {
		if query.As = int(*d.As); query.As < 1 {
			return badInput(errors.New("--as takes a version, from 1"))
		}
	}
	versions, err := d.catalog(ctx)
	if err != nil {
		return err
	}
	err = unlessInterrupted(ctx, "the message was read", func() error { return d.read(c.in, &query.Frame) })
	if err != nil {
		return err
	}
	report, err := decode.Run(ctx, versions, query)
	if _, malformed := errors.AsType[decode.MalformedError](err); malformed || errors.Is(err, decode.ErrNoSubject) {
		return badInput(err)
	} else if err != nil {
		return err
	}
	if d.JSON {
		err = report.PrintJSON(c.out)
	} else {
		err = report.PrintText(c.out, c.err)
	}
	if err == nil && !report.Valid() {
		return errCheckFailed
	}
	return err
}

func (d decodeCmd) read(in io.Reader, frame *decode.Frame) error {
	if d.File != "-" {
		file, err := os.Open(d.File)
		if err != nil {
			return err
		}
		defer file.Close()
		in = file
	}
	message, err := d.bytes(in)
	if err != nil {
		return fmt.Errorf("cannot read the message: %w", err)
	}
	*frame, err = d.frame(message)
	return err
}

func (d decodeCmd) bytes(in io.Reader) ([]byte, error) {
	if d.Hex || d.Base64 {
		in = textfile.NewReader(in)
	}
	data, err := io.ReadAll(io.LimitReader(in, maxMessage+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > maxMessage:
		return nil, fmt.Errorf("it is larger than the limit of %d MiB", maxMessage>>20)
	case d.Hex:
		return decode.FromHex(string(data))
	case d.Base64:
		return decode.FromBase64(string(data))
	}
	return data, nil
}

func (d decodeCmd) frame(message []byte) (frame decode.Frame, err error) {
	frame = decode.Frame{Rest: message, Detached: true}
	switch {
	case d.ID != nil && *d.ID < 0:
		err = errors.New("--id cannot be negative")
	case d.ID != nil:
		frame.Ref.ID = int(*d.ID)
	case d.GUID != "":
		frame.Ref, err = decode.ParseGUID(d.GUID)
	case d.IDHeader != "":
		if frame, err = decode.WithHeader(d.IDHeader, message); err != nil {
			err = fmt.Errorf("cannot read --id-header: %w", err)
		}
	default:
		if frame, err = decode.Split(message); err != nil {
			err = fmt.Errorf("cannot read the message: %w%s", err, prefixHint(message))
		}
	}
	return frame, err
}

func prefixHint(message []byte) string {
	switch {
	case len(message) == 0 || message[0] <= 1:
		return ""
	case strings.HasPrefix(string(message), "0"):
		return "; if it is written in hex, add --hex"
	case strings.HasPrefix(string(message), "A"):
		return "; if it is written in base64, add --base64"
	}
	return "; if a Kafka header names its schema, give that with --id-header"
}
