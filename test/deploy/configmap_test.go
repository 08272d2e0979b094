//go:build external

package deploy

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/schemacar/schemacar/bundle"
	"github.com/schemacar/schemacar/test/harness"
)

func (s shell) mirror(t *testing.T) string {
	t.Helper()
	file := s.configMap(t, "schemacar-mirror")["mirror.tar.gz"]
	if file == "" {
		t.Fatal("the ConfigMap has no mirror")
	}
	return file
}

// wantLeastRights checks, with its own token, what the publisher of one namespace may do in another.
func (c cluster) wantLeastRights(t *testing.T, home, namespace string) {
	t.Helper()
	s := shell{Env: c.env(t, namespace)}
	token := "--token=" + s.run(t, "kubectl", "-n", home, "create", "token", "schemacar-publisher")
	review := fmt.Sprintf(`{"apiVersion":"authorization.k8s.io/v1","kind":"SelfSubjectRulesReview","spec":{"namespace":%q}}`, namespace)
	var rights []string
	for _, rule := range decode[struct {
		Status struct {
			ResourceRules []struct{ Verbs, Resources, ResourceNames []string }
		}
	}](t, s.input(review).run(t, "kubectl", token, "create", "--raw", "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", "-f", "-")).Status.ResourceRules {
		if slices.ContainsFunc(rule.Resources, func(name string) bool { return !strings.HasPrefix(name, "selfsubject") }) { // everyone has those
			rights = append(rights, fmt.Sprint(rule))
		}
	}
	harness.Expect(t, "the publisher's rights in "+namespace, strings.Join(rights, " "), "{[get patch] [configmaps] [schemacar-mirror]}")
	for _, call := range []string{"get secret schemacar-credentials", "get configmaps", "create configmap other", "delete configmap schemacar-mirror"} {
		if _, err := s.try("kubectl", append(strings.Fields(call), token)...); err == nil || !strings.Contains(err.Error(), "forbidden") {
			t.Errorf("%s: got %v", call, err)
		}
	}
}

// open returns a target that signs in with the files of a folder.
func (c cluster) open(t *testing.T, name, account string) bundle.Target {
	for _, variable := range append(c.serviceEnv(), "SCHEMACAR_SERVICE_ACCOUNT_DIR="+account) {
		name, value, _ := strings.Cut(variable, "=")
		must(t, os.Setenv(name, value)) // t.Setenv is not for parallel tests
		defer os.Unsetenv(name)
	}
	return harness.Must(bundle.OpenTarget("configmap:"+name, "", 0))
}

func (c cluster) testTarget(t *testing.T) {
	s, account := shell{Env: c.namespace(t, "target")}, c.account(t, "token")
	const writers, each = 3, 5
	var writing sync.WaitGroup
	for range writers { // the first of them creates it
		target := c.open(t, "target/m", account)
		writing.Go(func() {
			for added := 0; added < each; {
				revision, file, err := target.Load(t.Context(), "")
				if err == nil {
					err = target.Store(t.Context(), append(file, 'x'), revision)
				}
				if err == nil {
					added++
				} else if !errors.Is(err, bundle.ErrChanged) {
					t.Error(err)
					return
				}
			}
		})
	}
	writing.Wait()
	target := c.open(t, "target/m", account)
	revision, file, err := target.Load(t.Context(), "")
	must(t, err)
	harness.Expect(t, "the additions of all writers", len(file), writers*each)

	s.run(t, "kubectl", "patch", "configmap", "m", "-p", `{"metadata":{"labels":{"team":"a"}},"data":{"note":"1234"},"binaryData":{"other":"AAAA"}}`)
	for range 2 {
		if again, file, err := target.Load(t.Context(), revision); again != revision || file != nil || err != nil {
			t.Errorf("with the same bundle, Load gave %q, %q, %v", again, file, err)
		}
	}
	const room = 1<<20 - len("1234") - 3
	harness.Contains(t, fmt.Sprint(target.Store(t.Context(), make([]byte, room+1), revision)), "1 MiB", "oci://", "--exclude")
	must(t, target.Store(t.Context(), make([]byte, room), revision))
	harness.Expect(t, "a write from an old revision", target.Store(t.Context(), file, revision), bundle.ErrChanged)
	harness.Expect(t, "the rest", s.run(t, "kubectl", "get", "configmap", "m", "-o", "jsonpath={.metadata.labels.team} {.data.note} {.binaryData.other}"), "a 1234 AAAA")

	s.run(t, "kubectl", "create", "serviceaccount", "powerless")
	for token, want := range map[string]string{"expired": "401", s.run(t, "kubectl", "create", "token", "powerless"): "needs get and patch", "token": "<nil>"} {
		write(t, account+"/token", token)
		_, _, err := target.Load(t.Context(), "")
		harness.Contains(t, fmt.Sprint(err), want)
	}
}
