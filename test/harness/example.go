package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/schemacar/schemacar/schema"
)

// Order returns a version, from 1 to 4, of the example's Protobuf schema.
func Order(t testing.TB, version int) schema.Definition {
	t.Helper()
	return schema.Definition{Type: schema.Protobuf, Text: ReadFile(t, filepath.Join(Root(), fmt.Sprintf("deploy/example/order/v%d/order.proto", version)))}
}

// Record returns an Avro schema that differs for each name.
func Record(name string) schema.Definition {
	return schema.Definition{Text: `{"type":"record","name":"` + name + `","fields":[{"name":"n","type":"int"}]}`}
}

// Body returns the body of a lookup or a registration.
func Body(d schema.Definition) string {
	body, _ := json.Marshal(d)
	return string(body)
}

// Example returns a copy of the example's folder, which a test may change.
func Example(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(filepath.Join(Root(), "deploy/example"))); err != nil {
		t.Fatal(err)
	}
	return dir
}

// ReadFile returns a file's content.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// WriteFile replaces a file in one step, and makes its folder.
func WriteFile(t testing.TB, path, content string) {
	t.Helper()
	temporary := filepath.Join(filepath.Dir(path), ".writing")
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = os.WriteFile(temporary, []byte(content), 0o644)
	}
	if err == nil {
		err = os.Rename(temporary, path)
	}
	if err != nil {
		t.Fatal(err)
	}
}
