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

type decodeCmd struct {
	File   string `arg:"" optional:"" default:"-" help:"The message's key or value, or - for standard input, the default."`
	Hex    bool   `xor:"form" help:"The message is written in hex."`
	Base64 bool   `xor:"form" name:"base64" help:"The message is written in base64."`
	Kcat   bool   `xor:"form" help:"The input is any number of messages, as kcat prints them with -J or with -f '%R%s'."`
	Key    bool   `help:"With --kcat, decode the keys in place of the values."`

	IDHeader string `xor:"ref" placeholder:"HEX|BASE64" help:"The value of the header __key_schema_id or __value_schema_id, for a message with no prefix."`
	ID       string `xor:"ref" placeholder:"ID" help:"The schema's id, for a message with no prefix, as all of Azure's are."`
	GUID     string `xor:"ref" placeholder:"UUID" help:"The schema's GUID, for a message with no prefix."`
	Message  string `placeholder:"NAME" help:"The Protobuf message, where no indexes settle it."`

	Subject string `placeholder:"SUBJECT" help:"The message's subject. It selects the context, and the subject of --as."`
	As      *int32 `placeholder:"VERSION" help:"Show what a reader built against this version would see."`
	catalogFlags
	JSON bool `help:"Print one JSON object with the value, its schema and the notes; with --kcat, one for each message."`
}

func (decodeCmd) Help() string {
	return `Examples:

    schemacar decode message.bin --bundle release.tar.gz --trust release.pub
    echo 0000000003000a03412d31 | schemacar decode --hex --as 1 --upstream http://localhost:8081
    kcat -C -b localhost:9092 -t orders -e -J | schemacar decode --kcat --upstream http://localhost:8081`
}

func (d decodeCmd) Run(ctx context.Context, c console) error {
	query := decode.Query{Subject: d.Subject, Message: d.Message}
	if d.As != nil {
		if query.As = int(*d.As); query.As < 1 {
			return badInput(errors.New("--as takes a version, from 1"))
		}
	}
	if d.Key && !d.Kcat {
		return badInput(errors.New("--key goes with --kcat; a single key is decoded as a value is"))
	}
	named, err := d.named()
	if err != nil {
		return badInput(err)
	}
	versions, err := d.catalog(ctx)
	if err != nil {
		return err
	}
	decoder := decode.NewDecoder(versions, query)
	if d.Kcat {
		return d.stream(ctx, c, decoder, named)
	}
	return d.one(ctx, c, decoder, named)
}

// named returns the frame that the flags give to a message with no prefix, or nil.
func (d decodeCmd) named() (*decode.Frame, error) {
	switch {
	case d.ID != "":
		ref, err := decode.ParseID(d.ID)
		return &decode.Frame{Ref: ref, Detached: true}, err
	case d.GUID != "":
		ref, err := decode.ParseGUID(d.GUID)
		return &decode.Frame{Ref: ref, Detached: true}, err
	case d.IDHeader != "":
		frame, err := decode.ParseHeader(d.IDHeader)
		if err != nil {
			return nil, fmt.Errorf("cannot read --id-header: %w", err)
		}
		return &frame, nil
	}
	return nil, nil
}

func (d decodeCmd) stream(ctx context.Context, c console, decoder *decode.Decoder, named *decode.Frame) error {
	stream := decode.Stream{Decoder: decoder, Part: decode.Value, Named: named, JSON: d.JSON, Out: c.out, Remarks: c.err}
	if d.Key {
		stream.Part = decode.Key
	}
	if err := d.read(ctx, c, func(in io.Reader) error { return stream.Run(ctx, in) }); err != nil {
		return err
	}
	fmt.Fprintln(c.err, stream.Summary)
	switch {
	case stream.Summary.Malformed > 0:
		return badInput(errCheckFailed)
	case stream.Summary.Failed+stream.Summary.Invalid > 0:
		return errCheckFailed
	}
	return nil
}

func (d decodeCmd) one(ctx context.Context, c console, decoder *decode.Decoder, named *decode.Frame) error {
	var frame decode.Frame
	err := d.read(ctx, c, func(in io.Reader) (err error) {
		if frame, err = d.frame(in, named); err != nil {
			return fmt.Errorf("cannot read the message: %w", err)
		}
		return nil
	})
	if err != nil {
		return err
	}
	report, err := decoder.Decode(ctx, frame)
	if decode.IsBadInput(err) {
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

// read hands the file or standard input to use.
func (d decodeCmd) read(ctx context.Context, c console, use func(io.Reader) error) error {
	return unlessInterrupted(ctx, "the input ended", func() error {
		if d.File == "-" {
			return use(c.in)
		}
		file, err := os.Open(d.File)
		if err != nil {
			return err
		}
		defer file.Close()
		return use(file)
	})
}

func (d decodeCmd) bytes(in io.Reader) ([]byte, error) {
	if d.Hex || d.Base64 {
		in = textfile.NewReader(in)
	}
	data, err := io.ReadAll(io.LimitReader(in, decode.MaxMessage+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > decode.MaxMessage:
		return nil, decode.ErrTooLarge
	case d.Hex:
		return decode.FromHex(string(data))
	case d.Base64:
		return decode.FromBase64(string(data))
	}
	return data, nil
}

func (d decodeCmd) frame(in io.Reader, named *decode.Frame) (decode.Frame, error) {
	message, err := d.bytes(in)
	if err != nil {
		return decode.Frame{}, err
	}
	if named != nil {
		return named.Of(message), nil
	}
	frame, err := decode.Split(message)
	if err != nil {
		err = fmt.Errorf("%w%s", err, prefixHint(message))
	}
	return frame, err
}

func prefixHint(message []byte) string {
	switch {
	case len(message) == 0 || message[0] <= 1:
		return ""
	case strings.HasPrefix(string(message), `{"topic"`):
		return "; if kcat -J printed it, add --kcat"
	case strings.HasPrefix(string(message), "0"):
		return "; if it is written in hex, add --hex"
	case strings.HasPrefix(string(message), "A"):
		return "; if it is written in base64, add --base64"
	}
	return "; if a Kafka header names its schema, give that with --id-header, or Azure's id with --id"
}
