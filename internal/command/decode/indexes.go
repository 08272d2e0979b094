package decode

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"
)

// choose returns the message that a frame holds, and its bytes. The name, if
// given, decides what the frame leaves open.
func (s *protoSchema) choose(frame Frame, name string) (_ protoreflect.MessageDescriptor, payload []byte, err error) {
	var indexes []int64
	if payload = frame.Rest; !frame.Detached {
		indexes, payload, err = readIndexes(payload)
	} else if len(frame.Indexes) > 0 {
		var rest []byte
		if indexes, rest, err = readIndexes(frame.Indexes); len(rest) > 0 {
			err = errors.New("the header goes on after them")
		}
	}
	if err != nil {
		return nil, nil, fmt.Errorf("the message indexes are unreadable: %w", err)
	}
	named := s.message(name)
	if name != "" && named == nil {
		return nil, nil, fmt.Errorf("the schema has no message %q", name)
	}
	if indexes == nil {
		if all := s.file.Messages(); named == nil && all.Len() != 1 {
			return nil, nil, fmt.Errorf("the schema has %d messages, and nothing says which this is: give the whole --id-header, or --message", all.Len())
		} else if named == nil {
			named = all.Get(0)
		}
		return named, payload, nil
	}
	// A client that counts in a descriptor counts the entry of each map as a
	// nested message. One that counts in the schema's text does not.
	meant := slices.Compact(slices.DeleteFunc(
		[]protoreflect.MessageDescriptor{s.messageAt(indexes, false), s.messageAt(indexes, true)},
		func(m protoreflect.MessageDescriptor) bool { return m == nil || m.IsMapEntry() }))
	switch {
	case len(meant) == 0:
		return nil, nil, fmt.Errorf("the schema has no message at the indexes %d; some clients wrongly write none", indexes)
	case slices.Contains(meant, named):
		return named, payload, nil
	case named != nil:
		return nil, nil, fmt.Errorf("the indexes %d name %s, not %s", indexes, meant[0].FullName(), named.FullName())
	case len(meant) > 1:
		return nil, nil, fmt.Errorf("the indexes %d name %s or %s, depending on the client; say which with --message", indexes, meant[0].FullName(), meant[1].FullName())
	}
	return meant[0], payload, nil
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
	within := s.file.Messages()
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
