package protobuf

// A route is a pair of messages that meet when a record is decoded, with the
// fields that lead there from the record's own type.
type route struct {
	messagePair
	parent                   *route // nil at the record itself
	readerField, writerField field  // in the parent
	depth                    int
}

// Limits on one comparison. Two cycles of messages can meet in as many pairs as
// the product of their lengths, and required fields can make the smallest valid
// value grow exponentially.
const (
	maxSteps        = 200_000 // fields and enum values compared
	maxWitnessSteps = 50_000  // fields looked at to build all witnesses
	maxWitnessDepth = 64
)

// routes returns each pair of messages that can meet, once, by its shortest
// route from the first message if there is one. Lacking lists the writer's
// possible record types for which the reader has none. Complete is false if the
// search stopped at maxSteps.
func routes(reader, writer *Schema) (all []*route, lacking []message, complete bool) {
	records, lacking := recordTypes(reader, writer)
	isRecord := map[messagePair]bool{}
	for _, pair := range records {
		isRecord[pair] = true
	}
	seen := map[messagePair]bool{}
	add := func(r route) {
		if seen[r.messagePair] {
			return
		}
		seen[r.messagePair] = true
		if r.depth > maxWitnessDepth/2 && isRecord[r.messagePair] {
			r = route{messagePair: r.messagePair}
		}
		all = append(all, &r)
	}
	next, steps := 0, 0
	for _, pair := range records {
		add(route{messagePair: pair})
		for ; next < len(all); next++ {
			at := all[next]
			fields := writer.fields(at.writer)
			if steps += 1 + len(fields) + at.reader.Fields().Len(); steps > maxSteps {
				return all[:next], lacking, false
			}
			for _, wf := range fields {
				if rf := reader.field(at.reader, wf.Number()); rf != nil && wf.Message() != nil && rf.Kind() == wf.Kind() && !moved(at, rf, wf) {
					add(route{messagePair{rf.Message(), wf.Message()}, at, rf, wf, at.depth + 1})
				}
			}
		}
	}
	return all, lacking, true
}

// recordTypes pairs the messages that the writer may send as whole records with
// those that the reader decodes them as: by name, as Confluent's deserializers
// do, or else by position, which covers a renamed message. A message that lacks
// a namesake and is the type of some field is judged through that field alone.
func recordTypes(reader, writer *Schema) (pairs []messagePair, lacking []message) {
	var messages []message
	used := map[descriptor]bool{}
	for _, d := range declarations(writer.root) {
		if m, ok := d.(message); ok {
			messages = append(messages, m)
			for _, f := range writer.fields(m) {
				if f.Message() != nil && f.Message() != m {
					used[f.Message()] = true
				}
			}
		}
	}
	partners := map[descriptor]scope{writer.root: reader.root}
	for i, w := range messages {
		if w.IsMapEntry() {
			continue
		}
		r := namesake(reader, w)
		if parent := partners[w.Parent()]; r == nil && parent != nil {
			r = parent.Messages().ByName(w.Name())
			if r == nil && w.Index() < parent.Messages().Len() && (i == 0 || !used[w]) {
				if there := parent.Messages().Get(w.Index()); i == 0 || namesake(writer, there) == nil {
					r = there
				}
			}
		}
		switch {
		case r != nil && !r.IsMapEntry():
			partners[w] = r
			pairs = append(pairs, messagePair{r, w})
		case i == 0 || !used[w]:
			lacking = append(lacking, w)
		}
	}
	return pairs, lacking
}
