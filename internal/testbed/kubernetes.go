package testbed

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The users of every Kubernetes. Each one's token and context have its name.
const (
	KubernetesAdmin = "admin"
	// KubernetesUser may do only what the test binds to it.
	KubernetesUser = "user"
)

// Kubernetes is a real kube-apiserver and etcd on loopback, with RBAC. It has no scheduler and no node.
type Kubernetes struct {
	URL string
	// Kubeconfig is a file whose current context is KubernetesAdmin.
	Kubeconfig string

	t      testing.TB
	folder string
	client *http.Client
	stop   func()
}

// StartKubernetes returns an empty cluster, and stops it when the test ends.
func StartKubernetes(t testing.TB) *Kubernetes {
	t.Helper()
	certificate, address, etcd, peer := NewCertificate(t), FreeAddr(t), "http://"+FreeAddr(t), "http://"+FreeAddr(t)
	k := &Kubernetes{
		URL: "https://" + address, t: t, folder: t.TempDir(),
		client: &http.Client{Transport: &http.Transport{TLSClientConfig: certificate.client}, Timeout: patience},
	}
	tokens := k.write("tokens.csv", fmt.Sprintf("%[1]s,%[1]s,1,system:masters\n%[2]s,%[2]s,2\n", KubernetesAdmin, KubernetesUser))
	k.Kubeconfig = k.write("kubeconfig", fmt.Sprintf(`---
{apiVersion: v1, kind: Config, current-context: %[3]s,
clusters: [{name: test, cluster: {server: %[1]q, certificate-authority: %[2]q}}],
users: [{name: %[3]s, user: {token: %[3]s}}, {name: %[4]s, user: {token: %[4]s}}],
contexts: [{name: %[3]s, context: {cluster: test, user: %[3]s}}, {name: %[4]s, context: {cluster: test, user: %[4]s}}]}
`, k.URL, certificate.CertFile, KubernetesAdmin, KubernetesUser))

	k.run("etcd", "--data-dir", filepath.Join(k.folder, "etcd"), "--unsafe-no-fsync", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	host, port, _ := net.SplitHostPort(address)
	k.stop = k.run("kube-apiserver", "--etcd-servers", etcd, "--bind-address", host, "--advertise-address", host, "--secure-port", port,
		"--tls-cert-file", certificate.CertFile, "--tls-private-key-file", certificate.KeyFile, "--token-auth-file", tokens,
		"--service-account-key-file", certificate.CertFile, "--service-account-signing-key-file", certificate.KeyFile,
		"--service-account-issuer", k.URL, "--service-cluster-ip-range", "10.0.0.0/24", "--authorization-mode", "RBAC",
		"--endpoint-reconciler-type", "none", "--disable-admission-plugins", "ServiceAccount")
	EventuallyWithin(t, 2*time.Minute, "kube-apiserver is ready", func() bool {
		time.Sleep(100 * time.Millisecond)
		ready, _ := k.Do(http.MethodGet, "/readyz", "")
		named, _ := k.Do(http.MethodGet, "/api/v1/namespaces/default", "")
		return ready == http.StatusOK && named == http.StatusOK
	})
	return k
}

// StartControllers runs Kubernetes' own controllers of Deployments and ReplicaSets.
func (k *Kubernetes) StartControllers() {
	k.t.Helper()
	k.run("kube-controller-manager", "--kubeconfig", k.Kubeconfig, "--controllers", "deployment,replicaset", "--leader-elect=false", "--secure-port", "0")
}

// Stop kills the API server.
func (k *Kubernetes) Stop() { k.stop() }

// Do calls the API as its administrator, with a body in YAML or, for PATCH, a JSON merge patch. The status is 0 if
// there was no answer. It is safe on any goroutine.
func (k *Kubernetes) Do(method, path, body string) (status int, reply string) {
	request, err := http.NewRequestWithContext(k.t.Context(), method, k.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, err.Error()
	}
	request.Header.Set("Authorization", "Bearer "+KubernetesAdmin)
	request.Header.Set("Content-Type", "application/yaml")
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := k.client.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body) // A cut reply fails whatever reads it.
	return response.StatusCode, string(content)
}

// Must is Do for a call that has to succeed.
func (k *Kubernetes) Must(method, path, body string) string {
	k.t.Helper()
	status, reply := k.Do(method, path, body)
	if status < http.StatusOK || status >= http.StatusMultipleChoices {
		k.t.Fatalf("%s %s: status %d: %s", method, path, status, reply)
	}
	return reply
}

func (k *Kubernetes) write(name, content string) string {
	k.t.Helper()
	path := filepath.Join(k.folder, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		k.t.Fatal(err)
	}
	return path
}

func (k *Kubernetes) run(program string, args ...string) (stop func()) {
	k.t.Helper()
	var output strings.Builder
	process := exec.Command(program, args...)
	process.Stdout, process.Stderr = &output, &output
	if err := process.Start(); err != nil {
		k.t.Fatalf("this test needs %s on PATH, and `scripts/with-tools kubernetes` fetches it: %v", program, err)
	}
	stop = func() {
		_ = process.Process.Kill() // Both fail only if it has been stopped before.
		_ = process.Wait()
	}
	k.t.Cleanup(func() {
		if stop(); k.t.Failed() {
			k.t.Logf("%s printed:\n%s", program, output.String()[max(output.Len()-1500, 0):])
		}
	})
	return stop
}
