package compat_test

import (
	"fmt"
	"log"

	"github.com/schemacar/schemacar/compat"
	"github.com/schemacar/schemacar/schema"
)

// The registry accepts a narrower number, although large values then change.
func ExampleCheck() {
	v1 := schema.Source{Type: schema.Protobuf, File: "v1.proto", Text: `syntax = "proto3"; message Order { int64 cents = 1; }`}
	v2 := schema.Source{Type: schema.Protobuf, File: "v2.proto", Text: `syntax = "proto3"; message Order { int32 cents = 1; }`}

	result, err := compat.Check(v2, []schema.Source{v1}, compat.Options{Mode: compat.Backward})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the registry accepts it:", result.Registry.Compatible)
	fmt.Println("the data:", result.Data.Verdict)
	for _, f := range result.Data.Findings {
		fmt.Printf("%s:%d: %s, for example with %s\n", f.File, f.Line, f.Type, f.Witness)
	}
	fmt.Println("failed:", result.Failed())
	// Output:
	// the registry accepts it: true
	// the data: breaks
	// v2.proto:1: FIELD_TYPE_NARROWED, for example with {"cents":"4294967297"}
	// failed: true
}
