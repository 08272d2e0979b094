package terminal

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestJSONEscapesWhatATerminalActsOn(t *testing.T) {
	const text = "é\u009b31m\u202e\x7f\U000e0001\x1b"
	var out strings.Builder
	if err := json.NewEncoder(JSON(&out)).Encode(text); err != nil {
		t.Fatal(err)
	}
	if want := `"é\u009b31m\u202e\u007f\udb40\udc01\u001b"` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != text {
		t.Errorf("it reads back as %q, %v", back, err)
	}
}
