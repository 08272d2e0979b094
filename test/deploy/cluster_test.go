//go:build external

package deploy

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// A cluster is an API server with no nodes and no controllers.
type cluster struct{ dir, server string }

func startCluster(t *testing.T) cluster {
	ports, keys := harness.FreePorts(t, 3), harness.Keys(t)
	client, peer := "http://127.0.0.1:"+ports[0], "http://127.0.0.1:"+ports[1]
	c := cluster{t.TempDir(), "https://127.0.0.1:" + ports[2]}
	write(t, c.dir+"/tokens", "token,admin,1,system:masters\n")
	etcd := shell{}.start(t, syscall.SIGKILL, "etcd", "--data-dir="+c.dir+"/etcd", "--unsafe-no-fsync",
		"--listen-client-urls="+client, "--advertise-client-urls="+client,
		"--listen-peer-urls="+peer, "--initial-advertise-peer-urls="+peer, "--initial-cluster=default="+peer)
	server := shell{}.start(t, syscall.SIGKILL, "kube-apiserver", "--etcd-servers="+client, "--cert-dir="+c.dir,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port="+ports[2], "--endpoint-reconciler-type=none",
		"--service-cluster-ip-range=10.0.0.0/24", "--token-auth-file="+c.dir+"/tokens", "--disable-admission-plugins=ServiceAccount", "--authorization-mode=RBAC",
		"--service-account-issuer="+c.server, "--service-account-key-file="+keys.Public, "--service-account-signing-key-file="+keys.Private,
		"--feature-gates=MutatingAdmissionPolicy=true", "--runtime-config=admissionregistration.k8s.io/v1beta1=true")
	harness.Eventually(t, "the API server listens", func() bool { etcd(); return strings.Contains(server(), "Serving securely") })
	admin := shell{Env: c.env(t, "default")}
	harness.Eventually(t, "the API server is ready", func() bool {
		server()
		_, err := admin.try("kubectl", "get", "--raw", "/readyz")
		return err == nil
	})
	return c
}

// env points kubectl and helm at a namespace, and away from the user's own files.
func (c cluster) env(t *testing.T, namespace string) []string {
	config := filepath.Join(c.dir, namespace+".kubeconfig")
	write(t, config, fmt.Sprintf(`
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: %s}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: apiserver.crt}}]
users: [{name: test, user: {token: token}}]`, namespace, c.server))
	return []string{"KUBECONFIG=" + config, "KUBECACHEDIR=" + c.dir + "/cache", "HELM_CACHE_HOME=" + c.dir + "/cache", "HELM_CONFIG_HOME=" + c.dir}
}

// namespace makes one that enforces the restricted level, and returns its env.
func (c cluster) namespace(t *testing.T, name string) []string {
	env := c.env(t, name)
	shell{Env: env}.input(fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}\n", name)).
		create(t)
	return env
}

// create gives Stdin to the API server. The marker keeps kubectl from reading a leading brace as JSON.
func (s shell) create(t *testing.T) {
	t.Helper()
	s.input("---\n"+s.Stdin).run(t, "kubectl", "create", "-f", "-")
}

// A template is a pod's, as workloads hold it.
type template struct {
	Metadata struct {
		Labels map[string]string `json:"labels"`
	} `json:"metadata"`
	Spec json.RawMessage `json:"spec"`
}

// admit returns the pod that the API server would make of a template.
func (s shell) admit(t *testing.T, from template) (pod, error) {
	labels, err := json.Marshal(from.Metadata.Labels)
	must(t, err)
	text, err := s.input(fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p","labels":%s},"spec":%s}`, labels, from.Spec)).
		try("kubectl", "create", "--dry-run=server", "-o", "json", "-f", "-")
	if err != nil {
		return pod{}, err
	}
	return decode[pod](t, text), nil
}

type pod struct {
	Metadata struct {
		Namespace string
		Labels    map[string]string
	}
	Spec struct {
		InitContainers, Containers, Volumes []json.RawMessage
		ServiceAccountName                  string
		AutomountServiceAccountToken        bool
	}
}

type reference struct {
	Name, Key string
	Optional  bool
}

type probe struct {
	HTTPGet struct {
		Path string
		Port int
	}
}

type container struct {
	Name, RestartPolicy string
	Args                []string
	EnvFrom             []struct{ ConfigMapRef reference }
	Env                 []struct {
		Name, Value string
		ValueFrom   struct {
			ConfigMapKeyRef *reference
			FieldRef        *struct{ FieldPath string }
		}
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	StartupProbe, ReadinessProbe, LivenessProbe probe
	VolumeMounts                                []struct {
		Name, MountPath string
		ReadOnly        bool
	}
}

type volume struct {
	Name      string
	ConfigMap *reference
	Secret    *struct{ SecretName string }
}

func decodeAll[T any](t *testing.T, texts []json.RawMessage) (values []T) {
	for _, text := range texts {
		values = append(values, decode[T](t, string(text)))
	}
	return values
}

func (p pod) initNames(t *testing.T) string {
	var names []string
	for _, c := range decodeAll[container](t, p.Spec.InitContainers) {
		names = append(names, c.Name)
	}
	return strings.Join(names, " ")
}

type object struct {
	Metadata   struct{ Name string }
	Data       map[string]string
	BinaryData map[string][]byte
}

func (s shell) configMap(t *testing.T, name string) map[string]string {
	found := decode[object](t, s.run(t, "kubectl", "get", "configmap", name, "-o", "json"))
	return merged(found.Data, found.BinaryData)
}

func merged(text map[string]string, binary map[string][]byte) map[string]string {
	if text == nil {
		text = map[string]string{}
	}
	for name, value := range binary {
		text[name] = string(value)
	}
	return text
}
