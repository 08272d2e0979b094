package story

// Widened is three versions, of which the first cannot read the others, since its amount is an int.
func Widened() []Version {
	const narrow, wide = `{"name":"amount","type":"int"}`, `{"name":"amount","type":"long"}`
	return []Version{{Text: Record(ID, narrow)}, {Text: Record(ID, wide)}, {Text: Record(ID, wide, Currency)}}
}
