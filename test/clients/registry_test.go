//go:build external

package clients

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/internal/testing/registrytest"
	"github.com/schemacar/schemacar/schema"
	"github.com/schemacar/schemacar/test/harness"
)

var realURL = flag.String("url", "", "run the cold starts against this scratch registry, not the model")

// A registry is the model, or a relay to a real one. Either can be made to hang or stop.
type registry struct {
	*registrytest.Server
	t      *testing.T
	prefix string // of every subject, topic and context
	// mayLack is set if a scenario may be beyond this registry, even with no sidecar.
	mayLack    bool
	relayed    bool
	contexts   []string // other than the default one
	associated []string // the resources' IDs
	direct     harness.Client
}

func startModel(t *testing.T, options registrytest.Options) *registry {
	model := registrytest.Start(t, options)
	return &registry{Server: model, t: t, direct: harness.NewClient(t, model.URL)}
}

// startRegistry returns the registry of -url, or else the model.
func startRegistry(t *testing.T) *registry {
	r := startModel(t, registrytest.Options{})
	if *realURL == "" {
		return r
	}
	target, err := url.Parse(*realURL)
	if err != nil || target.Host == "" {
		t.Fatal("-url is not a URL")
	}
	relay := &httputil.ReverseProxy{ErrorLog: log.New(t.Output(), "", 0), Rewrite: func(request *httputil.ProxyRequest) {
		request.SetURL(target)
		if password, given := target.User.Password(); given {
			request.Out.SetBasicAuth(target.User.Username(), password)
		}
	}}
	// After a body was sent to an unknown route, Apicurio may never answer on that connection again.
	relay.Transport = &http.Transport{DisableKeepAlives: true}
	connect := func() {
		r.Intercept(func(w http.ResponseWriter, request *http.Request, _ http.Handler) { relay.ServeHTTP(w, request) })
		r.Resume()
	}
	connect()
	if _, err := r.call(http.MethodGet, "/subjects", ""); err != nil {
		t.Fatal(err)
	}
	r.prefix, r.mayLack, r.relayed = "schemacar-"+strings.ToLower(rand.Text()[:6])+"-", true, true
	t.Cleanup(func() {
		connect()
		r.deleteSubjects()
	})
	return r
}

func (r *registry) call(method, uri, body string) (string, error) {
	answer := r.direct.Do(method, uri, body, "Confluent-Accept-Unknown-Properties", "true")
	if answer.Status >= http.StatusMultipleChoices {
		return "", fmt.Errorf("%s %s: %d %s", method, uri, answer.Status, answer.Body)
	}
	return answer.Body, nil
}

// route returns the path of a subject under "subjects" or "config".
func route(under, subject string) string {
	context, name := schema.SplitSubject(subject)
	return contextPath(context) + "/" + under + "/" + url.PathEscape(name)
}

func contextPath(context string) string {
	if context == "" || context == schema.DefaultContext {
		return ""
	}
	return "/contexts/" + context
}

// register adds versions to a subject, and returns the last. With several, it turns the subject's compatibility check off.
func (r *registry) register(subject string, versions ...schema.Definition) (last schema.Version, err error) {
	path := route("subjects", subject)
	if len(versions) > 1 {
		if _, err = r.call(http.MethodPut, route("config", subject), `{"compatibility":"NONE"}`); err != nil {
			return last, err
		}
	}
	for _, d := range versions {
		if _, err = r.call(http.MethodPost, path+"/versions", harness.Body(d)); err != nil {
			return last, err
		}
	}
	if context, _ := schema.SplitSubject(subject); context != schema.DefaultContext && !slices.Contains(r.contexts, context) {
		r.contexts = append(r.contexts, context)
	}
	answer, err := r.call(http.MethodGet, path+"/versions/latest", "")
	if err != nil {
		return last, err
	}
	return last, json.Unmarshal([]byte(answer), &last)
}

// associate binds the values of a Kafka cluster's topic to a subject.
func (r *registry) associate(cluster, topic, subject string) error {
	resource := topic + "-in-" + cluster
	_, err := r.call(http.MethodPost, "/associations", fmt.Sprintf(
		`{"resourceName":%q,"resourceNamespace":%q,"resourceId":%q,"resourceType":"topic","associations":[{"subject":%q,"associationType":"value","lifecycle":"WEAK"}]}`,
		topic, cluster, resource, subject))
	if err == nil {
		r.associated = append(r.associated, resource)
	}
	return err
}

// readFlags make a command read the tests' subjects, at full speed.
func (r *registry) readFlags() []string {
	flags := []string{"--rate", "10000"}
	if r.relayed {
		flags = append(flags, "--subject", r.prefix+"*")
		for _, context := range r.contexts {
			flags = append(flags, "--subject", schema.Qualify(context, "*"))
		}
	}
	return flags
}

func (r *registry) pull(keys harness.KeyPair, args ...string) string {
	return harness.Pull(r.t, r.URL, keys, append(r.readFlags(), args...)...)
}

// refusesUnreadably reports whether its 404 for an association is not the JSON that clients expect.
func (r *registry) refusesUnreadably() bool {
	answer := r.direct.Get("/associations/resources/-/" + r.prefix + "topic")
	return answer.Status == http.StatusNotFound && answer.ErrorCode() == 0
}

// subjects lists those that have the prefix.
func (r *registry) subjects() (own []string) {
	for _, context := range append([]string{schema.DefaultContext}, r.contexts...) {
		var listed []string
		answer, err := r.call(http.MethodGet, contextPath(context)+"/subjects?deleted=true", "")
		if err := cmp.Or(err, json.Unmarshal([]byte(answer), &listed)); err != nil {
			r.t.Error(err)
		}
		for _, subject := range listed {
			if in, name := schema.SplitSubject(schema.Qualify(context, subject)); in == context && strings.HasPrefix(name, r.prefix) {
				own = append(own, schema.Qualify(context, name))
			}
		}
	}
	return own
}

// deleteSubjects goes round until nothing more will go, since a referrer has to go first.
func (r *registry) deleteSubjects() {
	for _, resource := range r.associated {
		r.direct.Do(http.MethodDelete, "/associations/resources/"+resource, "")
	}
	for left := r.subjects(); len(left) > 0; {
		for _, subject := range left {
			for _, path := range []string{route("config", subject), route("subjects", subject), route("subjects", subject) + "?permanent=true"} {
				r.direct.Do(http.MethodDelete, path, "")
			}
		}
		before := len(left)
		if left = r.subjects(); len(left) >= before {
			r.t.Logf("the registry would not delete %q", left)
			return
		}
	}
}
