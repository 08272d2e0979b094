//go:build external

package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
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
		"--service-cluster-ip-range=10.0.0.0/24", "--token-auth-file="+c.dir+"/tokens", "--disable-admission-plugins=ServiceAccount",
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
	Metadata struct{ Labels map[string]string }
	Spec     struct{ InitContainers, Volumes []json.RawMessage }
}

type reference struct{ Name, Key string }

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
		ValueFrom   *struct{ ConfigMapKeyRef reference }
	}
	Ports []struct {
		Name          string
		ContainerPort int
	}
	StartupProbe, LivenessProbe probe
	VolumeMounts                []struct{ Name, MountPath string }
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

func (s shell) configMap(t *testing.T, name string) map[string]string {
	object := decode[struct {
		Data       map[string]string
		BinaryData map[string][]byte
	}](t, s.run(t, "kubectl", "get", "configmap", name, "-o", "json"))
	return merged(object.Data, object.BinaryData)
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

// runPod does a kubelet's work for the sidecar: it finds its variables and files in the cluster, starts it and probes it.
func (i image) runPod(t *testing.T, s shell, p pod) harness.Client {
	sidecar := decode[container](t, string(p.Spec.InitContainers[0]))
	var env, mounts []string
	for _, from := range sidecar.EnvFrom {
		for name, value := range s.configMap(t, from.ConfigMapRef.Name) {
			env = append(env, name+"="+value)
		}
	}
	for _, variable := range sidecar.Env {
		if from := variable.ValueFrom; from != nil {
			variable.Value = s.configMap(t, from.ConfigMapKeyRef.Name)[from.ConfigMapKeyRef.Key]
		}
		env = append(env, variable.Name+"="+variable.Value)
	}
	volumes := decodeAll[volume](t, p.Spec.Volumes)
	for _, mount := range sidecar.VolumeMounts {
		dir, mode, files := folder(t, 0o777), "ro", map[string]string{}
		switch v := volumes[slices.IndexFunc(volumes, func(v volume) bool { return v.Name == mount.Name })]; {
		case v.ConfigMap != nil:
			files = s.configMap(t, v.ConfigMap.Name)
		case v.Secret != nil:
			files = merged(nil, decode[struct{ Data map[string][]byte }](t, s.run(t, "kubectl", "get", "secret", v.Secret.SecretName, "-o", "json")).Data)
		default:
			mode = "rw"
		}
		for name, text := range files {
			write(t, filepath.Join(dir, name), text)
		}
		mounts = append(mounts, dir+":"+mount.MountPath+":"+mode)
	}
	api, admin := i.serve(t, sidecar.Args, env, mounts)
	for _, probe := range []probe{sidecar.StartupProbe, sidecar.LivenessProbe} {
		if got := admin.Get(probe.HTTPGet.Path); got.Status != http.StatusOK || !slices.Contains(sidecar.Args, fmt.Sprint("--admin-listen=:", probe.HTTPGet.Port)) {
			t.Errorf("the probe %+v of %v got %d", probe, sidecar.Args, got.Status)
		}
	}
	return api
}
