package harness_test

import (
	"os"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestScriptHasTheBinaryAndNoneOfTheTestsSettings(t *testing.T) {
	t.Setenv("SCHEMACAR_UPSTREAM", "leaked")
	result := harness.With{Env: []string{"SCHEMACAR_TTL=1s"}}.Script(t, "schemacar keygen --out a >/dev/null\nsleep 600 &\nls; echo $SCHEMACAR_UPSTREAM$SCHEMACAR_TTL")
	if result.Stdout != "a.key\na.pub\n1s\n" {
		t.Errorf("the script printed %q", result.Stdout)
	}
}

func TestRunGivesTheExitStatus(t *testing.T) {
	if result := harness.Run(t, "no-such-command"); result.Code != 2 || !strings.Contains(result.Stderr, "no-such-command") {
		t.Errorf("got %+v", result)
	}
	if _, err := os.Stat(harness.Keys(t).Public); err != nil {
		t.Error(err)
	}
}

func TestClientSendsTheURIAsGiven(t *testing.T) {
	registry := registrytest.Start(t, registrytest.Options{})
	const uri = "/subjects/../a%2fb+c/versions?x=%41"
	harness.NewClient(t, registry.URL).Get(uri)
	if got := registry.Requests(); len(got) != 1 || got[0] != "GET "+uri {
		t.Errorf("the server saw %q", got)
	}
}
