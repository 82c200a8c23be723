//go:build components

package e2e

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/testbed"
)

// collectionOf is the path at which a manifest is created, with unknown and repeated fields refused.
func collectionOf(manifest gjson.Result) string {
	version, kind := manifest.Get("apiVersion").Str, manifest.Get("kind").Str
	path := "/api/" + version
	if strings.Contains(version, "/") {
		path = "/apis/" + version
	}
	if kind != "Namespace" {
		path += "/namespaces/" + cmp.Or(manifest.Get("metadata.namespace").Str, "default")
	}
	return path + "/" + strings.Replace(strings.ToLower(kind)+"s", "policys", "policies", 1) + "?fieldValidation=Strict"
}

func TestComponentKubernetesAcceptsTheExamples(t *testing.T) {
	t.Parallel()
	cluster, pods := testbed.StartKubernetes(t), 0
	for _, manifest := range kubernetesExample(t) {
		cluster.Must(http.MethodPost, collectionOf(manifest), manifest.Raw)
		// The pod security level only warns of a workload. It refuses its pods.
		if spec := manifest.Get("spec.template.spec"); spec.Exists() {
			pod := fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod","metadata":{"generateName":"p-","namespace":%s},"spec":%s}`,
				manifest.Get("metadata.namespace").Raw, spec.Raw)
			for _, claim := range manifest.Get("spec.volumeClaimTemplates.#.metadata.name").Array() {
				volume := fmt.Sprintf(`"volumes":[{"name":%[1]s,"persistentVolumeClaim":{"claimName":%[1]s}},`, claim.Raw)
				pod = strings.Replace(pod, `"volumes":[`, volume, 1)
			}
			cluster.Must(http.MethodPost, collectionOf(gjson.Parse(pod)), pod)
			pods++
		}
	}
	if pods != 3 {
		t.Errorf("found %d workloads, want the gateway, xds and Redis", pods)
	}

	workload, role, _ := strings.Cut(readExample(t, "placement/workload.yaml"), "---\n")
	const workloads = "/apis/apps/v1/namespaces/default/deployments?fieldValidation=Strict"
	if status, reply := cluster.Do(http.MethodPost, workloads, strings.Replace(workload, "readinessProbe", "readyProbe", 1)); status != http.StatusBadRequest {
		t.Errorf("a mistyped field got status %d: %s", status, reply)
	}
	cluster.Must(http.MethodPost, workloads, workload)
	cluster.Must(http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/namespaces/default/roles?fieldValidation=Strict", role)
}
