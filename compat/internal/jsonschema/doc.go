// Package jsonschema compares JSON Schemas, from draft-04 to 2020-12, and validates documents against them.
package jsonschema
