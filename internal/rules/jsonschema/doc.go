// Package jsonschema compares JSON Schemas, from draft-04 to 2020-12, and
// validates documents against them. Both rest on the graph of subschemas that
// santhosh-tekuri/jsonschema compiles, so they read a schema as the validator does.
//
// # The registry's verdict
//
// Registry applies Confluent's rules, slips included. They compare keywords one
// by one, so they accept some changes that break data and refuse some that do not.
// Where the registry's check would throw, the finding is CHECKER_EXCEPTION.
//
// # The data verdict
//
// Data turns each schema into a statement about a JSON value, and asks package
// solver for a value that is valid under the writer and not under the reader.
// What the schemas have in common becomes one term, which cancels out however
// hard it is. Numbers are exact, and patterns are compared as automata. If the
// solver proves that there is no such value, the pair is safe. If it finds one,
// the validator judges it under both schemas, and its errors become the findings.
//
// The verdict is unknown where it depends on one of these:
//   - a pattern that is not valid, or has a backreference, or a lookaround other than a
//     lookahead at its start, beyond a few samples;
//   - a format that is not asserted, in a draft whose validators often assert it;
//   - how a format relates to another, or to a pattern or a length, beyond a few samples;
//   - some mixes of uniqueItems, maxContains and maxProperties with other demands on members;
//   - unevaluatedProperties or unevaluatedItems over more than six conditional
//     uses of patternProperties, additionalProperties or contains;
//   - a $dynamicRef or $recursiveRef that leads neither to the root nor to its only anchor;
//   - a witness larger than 128 KiB.
//
// The content keywords are annotations.
//
// # Limits
//
// Parse refuses a schema that its metaschema refuses for more than the slips in mend.go, nesting past 256, a number
// with more than 1,000 digits or a larger exponent, more than 100,000 values,
// and more than about 8,000 subschemas. Every walk, the validator's included, has a budget of steps, and
// ends in TOO_COMPLEX when that is spent. References that go round in a circle
// without stepping into the document end in REFERENCE_LOOP.
package jsonschema
