package decode

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// choose returns the message that a frame holds, and its bytes. The name, if
// given, decides what the frame leaves open.
func (s *protoSchema) choose(frame Frame, name string) (m protoreflect.MessageDescriptor, payload []byte, err error) {
	named := s.parsed.Message(name)
	if name != "" && named == nil {
		return nil, nil, fmt.Errorf("the schema has no message %q", name)
	}
	if frame.Detached {
		m, err = s.inHeader(frame.Indexes, named)
		return m, frame.Rest, err
	}
	indexes, payload, err := readIndexes(frame.Rest)
	meant := s.meant(indexes)
	// A field starts with a byte from 8 up, and indexes only if they lead four messages deep.
	if len(meant) == 0 && (len(frame.Rest) == 0 || frame.Rest[0] >= 8) {
		if named == nil {
			return nil, nil, errors.New("no message indexes follow the id, as some clients write none; say which message it is with --message")
		}
		return named, frame.Rest, nil
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the message indexes are unreadable: %w", err)
	}
	m, err = settle(indexes, meant, named)
	return m, payload, err
}

// inHeader returns the message that is meant by what follows the id in a header.
func (s *protoSchema) inHeader(data []byte, named protoreflect.MessageDescriptor) (protoreflect.MessageDescriptor, error) {
	switch all := s.parsed.File().Messages(); {
	case len(data) > 0:
	case named != nil:
		return named, nil
	case all.Len() == 1:
		return all.Get(0), nil
	default:
		return nil, fmt.Errorf("the schema has %d messages, and nothing says which this is: give the whole --id-header, or --message", all.Len())
	}
	indexes, rest, err := readIndexes(data)
	if len(rest) > 0 {
		err = errors.New("the header goes on after them")
	}
	if err != nil {
		return nil, fmt.Errorf("the message indexes are unreadable: %w", err)
	}
	return settle(indexes, s.meant(indexes), named)
}

// meant returns the messages that indexes can stand for. A client that counts in a descriptor
// counts the entry of each map as a nested message. One that counts in the schema's text does not.
func (s *protoSchema) meant(indexes []int64) []protoreflect.MessageDescriptor {
	return slices.Compact(slices.DeleteFunc(
		[]protoreflect.MessageDescriptor{s.messageAt(indexes, false), s.messageAt(indexes, true)},
		func(m protoreflect.MessageDescriptor) bool { return m == nil || m.IsMapEntry() }))
}

func settle(indexes []int64, meant []protoreflect.MessageDescriptor, named protoreflect.MessageDescriptor) (protoreflect.MessageDescriptor, error) {
	switch {
	case len(meant) == 0:
		return nil, fmt.Errorf("the schema has no message at the indexes %d", indexes)
	case slices.Contains(meant, named):
		return named, nil
	case named != nil:
		return nil, fmt.Errorf("the indexes %d name %s, not %s", indexes, meant[0].FullName(), named.FullName())
	case len(meant) > 1:
		return nil, fmt.Errorf("the indexes %d name %s or %s, depending on the client; say which with --message", indexes, meant[0].FullName(), meant[1].FullName())
	}
	return meant[0], nil
}

// readIndexes reads the path to a message: a count and that many indexes.
func readIndexes(data []byte) (indexes []int64, rest []byte, err error) {
	in := avroInput{data} // whose long is the same zigzag varint
	count, err := in.long()
	switch {
	case err != nil:
		return nil, nil, err
	case count == 0:
		return []int64{0}, in.rest, nil
	case count < 0 || count > maxNesting:
		return nil, nil, fmt.Errorf("their count is %d", count)
	}
	indexes = make([]int64, count)
	for i := range indexes {
		if indexes[i], err = in.long(); err != nil {
			return nil, nil, err
		}
	}
	return indexes, in.rest, nil
}

func (s *protoSchema) messageAt(indexes []int64, countEntries bool) (m protoreflect.MessageDescriptor) {
	within := s.parsed.File().Messages()
	for _, index := range indexes {
		var counted []protoreflect.MessageDescriptor
		for i := range within.Len() {
			if countEntries || !within.Get(i).IsMapEntry() {
				counted = append(counted, within.Get(i))
			}
		}
		if index < 0 || index >= int64(len(counted)) {
			return nil
		}
		m = counted[index]
		within = m.Messages()
	}
	return m
}
