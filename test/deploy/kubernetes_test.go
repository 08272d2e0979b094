//go:build external

package deploy

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/schemacar/schemacar/test/harness"
)

const label = "schemacar/inject"

// Parts of pods that pass the restricted level.
const (
	safe = `"image":"app","securityContext":{"runAsNonRoot":true,"allowPrivilegeEscalation":false,"capabilities":{"drop":["ALL"]},"seccompProfile":{"type":"RuntimeDefault"}}`
	bare = `"containers":[{"name":"app",` + safe + `}]`
	full = bare + `,"initContainers":[{"name":"migrate",` + safe + `}],"volumes":[{"name":"data","emptyDir":{}}]`
)

func (i image) testKubernetes(t *testing.T) {
	c := startCluster(t)
	var example template
	var publisher pod
	if t.Run("Kustomize", func(t *testing.T) { example, publisher = i.testKustomize(t, c) }) {
		t.Run("Helm", func(t *testing.T) { i.testHelm(t, c, example, publisher) })
	}
	t.Run("a ConfigMap as a target", c.testTarget)
}

type workload struct {
	Kind     string
	Metadata struct{ Name string }
	Spec     struct {
		Template    *template
		JobTemplate struct{ Spec struct{ Template *template } }
	}
}

func mustAdmit(t *testing.T, s shell, from template, initContainers string) pod {
	t.Helper()
	p, err := s.admit(t, from)
	must(t, err)
	if got := p.initNames(t); got != initContainers {
		t.Fatalf("the init containers are %q, want %q", got, initContainers)
	}
	return p
}

// sidecarOf returns all that was added to a pod, without the hash that Kustomize gives a ConfigMap's name.
func sidecarOf(t *testing.T, p pod) string {
	text := string(p.Spec.InitContainers[0])
	for _, v := range p.Spec.Volumes {
		if strings.HasPrefix(decode[volume](t, string(v)).Name, "schemacar") {
			text += string(v)
		}
	}
	return regexp.MustCompile(`"schemacar-[a-z0-9]{10}"`).ReplaceAllString(text, `"schemacar"`)
}

func wantSameSidecar(t *testing.T, what string, got, want pod) {
	t.Helper()
	if sidecarOf(t, got) != sidecarOf(t, want) {
		t.Errorf("%s has\n%s\nbut the example has\n%s", what, sidecarOf(t, got), sidecarOf(t, want))
	}
}

func (s shell) template(t *testing.T, deployment string) template {
	return *decode[workload](t, s.run(t, "kubectl", "get", "deployment", deployment, "-o", "json")).Spec.Template
}

func (i image) testKustomize(t *testing.T, c cluster) (example template, publisher pod) {
	s := newSite(t, c.namespace(t, "kustomize")...)
	s.follow(t, "apply -k")
	example, publisher = s.template(t, "orders"), mustAdmit(t, s.shell, s.template(t, "schemacar-publisher"), "")
	p := mustAdmit(t, s.shell, example, "schemacar")
	if policy := decode[container](t, string(p.Spec.InitContainers[0])).RestartPolicy; policy != "Always" {
		t.Errorf("the restart policy is %q", policy)
	}
	t.Run("a new pod starts from the mirror", func(t *testing.T) {
		i.runPublisher(t, c.process(t, publisher)).awaitVersions(t, 2)
		s.registry.Stop()
		defer s.registry.Resume()
		i.runPod(t, c, p).Get("/subjects/later-value/versions/1").From(t, "bundle")
		c.wantLeastRights(t, "kustomize", "kustomize")
	})
	mirror := s.mirror(t)

	privileged := example
	privileged.Spec = json.RawMessage(strings.Replace(string(example.Spec), `"runAsUser": 65532`, `"runAsUser": 0`, 1))
	if _, err := s.admit(t, privileged); err == nil || !strings.Contains(err.Error(), "PodSecurity") {
		t.Errorf("the namespace does not enforce the restricted level on sidecars: %v", err)
	}

	t.Run("TLS", func(t *testing.T) { i.testKustomizeTLS(t, c, s) })

	const selected = `"selector":{"matchLabels":{"a":"b"}},"template":{"metadata":{"labels":{"a":"b"}},"spec":{` + full + `}}`
	const once = `"template":{"spec":{"restartPolicy":"Never",` + full + `}}`
	var manifests string
	for _, w := range [][4]string{
		{"apps/v1", "Deployment", "true", selected}, {"apps/v1", "Deployment", "false", selected}, {"apps/v1", "StatefulSet", "true", selected},
		{"apps/v1", "DaemonSet", "true", selected}, {"apps/v1", "ReplicaSet", "true", selected}, {"batch/v1", "Job", "true", once},
		{"batch/v1", "CronJob", "true", `"schedule":"@daily","jobTemplate":{"spec":{` + once + `}}`},
	} {
		manifests += fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {name: is-%s, labels: {%s: %[3]q}}\nspec: {%[5]s}\n", w[0], w[1], w[2], label, w[3])
	}
	write(t, s.path("deploy/kubernetes/example/app.yaml"), manifests)
	overlay := s.path("deploy/kubernetes/example/kustomization.yaml")
	write(t, overlay, strings.Replace(read(t, overlay), "# - ../networkpolicy", "- ../networkpolicy", 1))
	s.run(t, "kubectl", "apply", "-k", "deploy/kubernetes/example")
	harness.Expect(t, "the mirror outlasts an apply", s.mirror(t) == mirror, true)
	s.wantIngress(t, "schemacar-admin", p, scrapeOnly+othersOpen)
	s.wantIngress(t, "schemacar-publisher", publisher, scrapeOnly)
	workloads := decode[struct{ Items []workload }](t, s.run(t, "kubectl", "get", "deploy,sts,ds,rs,job,cronjob", "-o", "json", "--field-selector", "metadata.name!=orders,metadata.name!=schemacar-publisher")).Items
	if len(workloads) != strings.Count(manifests, "---") {
		t.Fatalf("the cluster has %d workloads", len(workloads))
	}
	for _, w := range workloads {
		from := *cmp.Or(w.Spec.Template, w.Spec.JobTemplate.Spec.Template)
		if w.Metadata.Name == "is-false" {
			mustAdmit(t, s.shell, from, "migrate")
		} else {
			wantSameSidecar(t, w.Kind, mustAdmit(t, s.shell, from, "schemacar migrate"), p)
		}
	}

	write(t, overlay, strings.Replace(read(t, overlay), "# - ../podmonitor", "- ../podmonitor", 1))
	wantMonitored(t, s.run(t, "kubectl", "kustomize", "deploy/kubernetes/example"), p, publisher)
	return example, publisher
}

// wantMonitored checks that each pod has one PodMonitor, which finds its admin port.
func wantMonitored(t *testing.T, manifests string, pods ...pod) {
	t.Helper()
	for _, p := range pods {
		var scraped []string
		for document := range strings.SplitSeq(manifests, "\n---\n") {
			var monitor struct {
				Spec struct {
					Selector struct {
						Labels map[string]string `yaml:"matchLabels"`
					}
					Endpoints []struct{ Port string } `yaml:"podMetricsEndpoints"`
				}
			}
			if strings.Contains(document, "kind: PodMonitor") {
				if must(t, yaml.Unmarshal([]byte(document), &monitor)); p.has(monitor.Spec.Selector.Labels) {
					scraped = append(scraped, monitor.Spec.Endpoints[0].Port)
				}
			}
		}
		if ours := p.ours(t); !slices.Equal(scraped, []string{ours.Ports[0].Name}) || ours.Ports[0].ContainerPort != ours.LivenessProbe.HTTPGet.Port {
			t.Errorf("a pod with %v and %+v is scraped at %v", p.Metadata.Labels, ours.Ports, scraped)
		}
	}
}

const (
	scrapeOnly = `[{"from":[{"namespaceSelector":{"matchLabels":{"kubernetes.io/metadata.name":"monitoring"}}}],"ports":[{"port":9081,"protocol":"TCP"}]}`
	othersOpen = `,{"ports":[{"endPort":9080,"port":1,"protocol":"TCP"},{"endPort":65535,"port":9082,"protocol":"TCP"},{"protocol":"UDP"},{"protocol":"SCTP"}]}`
)

func (s shell) wantIngress(t *testing.T, policy string, p pod, rules string) {
	t.Helper()
	spec := decode[struct {
		PodSelector struct{ MatchLabels map[string]string }
		Ingress     json.RawMessage
	}](t, s.run(t, "kubectl", "get", "networkpolicy", policy, "-o", "jsonpath={.spec}"))
	if !p.has(spec.PodSelector.MatchLabels) || string(spec.Ingress) != rules+"]" {
		t.Errorf("%s gives the pods with %v: %s", policy, spec.PodSelector.MatchLabels, spec.Ingress)
	}
}

func labelled(value, spec string) (from template) {
	from.Spec = json.RawMessage("{" + spec + "}")
	if value != "" {
		from.Metadata.Labels = map[string]string{label: value}
	}
	return from
}
