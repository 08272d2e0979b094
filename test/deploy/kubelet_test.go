//go:build external

package deploy

import (
	"fmt"
	"net"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/schemacar/schemacar/test/harness"
)

// ours is a pod's sidecar, or the publisher.
func (p pod) ours(t *testing.T) container {
	return decode[container](t, string(slices.Concat(p.Spec.InitContainers, p.Spec.Containers)[0]))
}

// has reports whether a selector takes the pod, and not every pod.
func (p pod) has(labels map[string]string) bool {
	for name, value := range labels {
		if p.Metadata.Labels[name] != value {
			return false
		}
	}
	return len(labels) > 0
}

func (s shell) secret(t *testing.T, name string) map[string]string {
	return merged(nil, decode[struct{ Data map[string][]byte }](t, s.run(t, "kubectl", "get", "secret", name, "-o", "json")).Data)
}

// process does a kubelet's work: it finds our container's variables, files and token in the cluster.
func (c cluster) process(t *testing.T, p pod) process {
	s, ours := shell{Env: c.env(t, p.Metadata.Namespace)}, p.ours(t)
	stored := map[string]map[string]string{}
	for _, object := range decode[struct{ Items []object }](t, s.run(t, "kubectl", "get", "configmaps", "-o", "json")).Items {
		stored[object.Metadata.Name] = merged(object.Data, object.BinaryData)
	}
	configMap := func(r reference) map[string]string {
		if stored[r.Name] == nil && !r.Optional {
			t.Fatalf("the pod needs the ConfigMap %s", r.Name)
		}
		return stored[r.Name]
	}

	run := process{args: ours.Args}
	for _, from := range ours.EnvFrom {
		for name, value := range configMap(from.ConfigMapRef) {
			run.env = append(run.env, name+"="+value)
		}
	}
	for _, variable := range ours.Env {
		if from := variable.ValueFrom.ConfigMapKeyRef; from != nil {
			variable.Value = configMap(*from)[from.Key]
		} else if from := variable.ValueFrom.FieldRef; from != nil && from.FieldPath == "metadata.namespace" {
			variable.Value = p.Metadata.Namespace
		}
		run.env = append(run.env, variable.Name+"="+variable.Value)
		for i, arg := range run.args {
			run.args[i] = strings.ReplaceAll(arg, "$("+variable.Name+")", variable.Value)
		}
	}
	volumes := decodeAll[volume](t, p.Spec.Volumes)
	for _, mount := range ours.VolumeMounts {
		dir, mode, files := folder(t, 0o777), "ro", map[string]string{}
		switch v := volumes[slices.IndexFunc(volumes, func(v volume) bool { return v.Name == mount.Name })]; {
		case v.ConfigMap != nil:
			files = configMap(*v.ConfigMap)
		case v.Secret != nil:
			files = s.secret(t, v.Secret.SecretName)
		default:
			mode = "rw"
		}
		for name, text := range files {
			write(t, filepath.Join(dir, name), text)
		}
		run.mounts = append(run.mounts, dir+":"+mount.MountPath+":"+mode)
	}
	if p.Spec.AutomountServiceAccountToken {
		account := c.account(t, s.run(t, "kubectl", "create", "token", p.Spec.ServiceAccountName))
		run.env, run.mounts = append(run.env, c.serviceEnv()...), append(run.mounts, account+":/var/run/secrets/kubernetes.io/serviceaccount:ro")
	}
	for _, probe := range []probe{ours.StartupProbe, ours.ReadinessProbe, ours.LivenessProbe} {
		if get := probe.HTTPGet; get.Path != "" {
			harness.Expect(t, "a probe's port is the admin port", slices.Contains(run.args, fmt.Sprint("--admin-listen=:", get.Port)), true)
			run.probes = append(run.probes, get.Path)
		}
	}
	return run
}

// account returns a folder like the one that a pod has for its service account.
func (c cluster) account(t *testing.T, token string) string {
	dir := folder(t, 0o755)
	write(t, dir+"/token", token)
	write(t, dir+"/ca.crt", read(t, c.dir+"/apiserver.crt"))
	return dir
}

func (c cluster) serviceEnv() []string {
	host, port, _ := net.SplitHostPort(strings.TrimPrefix(c.server, "https://"))
	return []string{"KUBERNETES_SERVICE_HOST=" + host, "KUBERNETES_SERVICE_PORT=" + port}
}

func (r running) probe(t *testing.T, paths []string) running {
	for _, path := range paths {
		harness.Expect(t, path, r.admin.Get(path).Status, http.StatusOK)
	}
	return r
}

// runPod starts a pod's sidecar, which must load all that it is given.
func (i image) runPod(t *testing.T, c cluster, p pod) harness.Client {
	run := c.process(t, p)
	sidecar := i.launch(t, run, "serving").probe(t, run.probes)
	harness.Contains(t, sidecar.admin.Get("/metrics").Body, "\nschemacar_bundle_failing_sources 0\n")
	return sidecar.api
}

func (i image) runPublisher(t *testing.T, run process) running {
	run.args = slices.Concat(run.args, []string{"--every=200ms"})
	return i.launch(t, run, "publishing").probe(t, run.probes)
}

// await waits until the metrics have these lines, and no other reason for failing.
func (r running) await(t *testing.T, lines ...string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log(r.log())
		}
	}()
	harness.Eventually(t, fmt.Sprint("the publisher shows ", lines), func() bool {
		metrics := strings.Split(r.admin.Get("/metrics").Body, "\n")
		return !slices.ContainsFunc(lines, func(line string) bool { return !slices.Contains(metrics, line) }) &&
			!slices.ContainsFunc(metrics, func(line string) bool {
				return strings.HasPrefix(line, "schemacar_publish_failing{") && strings.HasSuffix(line, " 1") && !slices.Contains(lines, line)
			})
	})
}

func (r running) awaitVersions(t *testing.T, count int) {
	t.Helper()
	r.await(t, fmt.Sprint("schemacar_publish_versions ", count))
}
