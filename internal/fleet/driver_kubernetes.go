package fleet

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// ownerAnnotation keeps two shards from scaling one workload against each other.
	ownerAnnotation        = "tradewind/shard"
	deletionCostAnnotation = "controller.kubernetes.io/pod-deletion-cost"
)

// kubernetesDriver scales one Deployment for each shard.
type kubernetesDriver struct {
	// clients holds a *namespaceClient for each place.
	clients sync.Map
}

func (k *kubernetesDriver) client(at site) (*namespaceClient, error) {
	if known, found := k.clients.Load(at.place()); found {
		return known.(*namespaceClient), nil
	}
	client, err := connect(at.Driver.Kubernetes)
	if err == nil {
		k.clients.Store(at.place(), client)
	}
	return client, err
}

func (k *kubernetesDriver) apply(ctx context.Context, s *shard) error {
	client, err := k.client(s.site)
	if err != nil {
		return err
	}
	name, stopping := s.Driver.Kubernetes.WorkloadOf(s.Deployment), s.count(Stopping)
	wanted := len(s.Replicas) - stopping
	w, err := fetch[workload](ctx, client.at(client.rest.Get(), "deployments", name))
	owner := w.Annotations[ownerAnnotation]
	switch missing, foreign := apierrors.IsNotFound(err), owner != "" && owner != s.key(); {
	case wanted == 0 && (missing || foreign):
		return nil
	case missing:
		return refusal{fmt.Errorf("the namespace %s has no Deployment named %s; create it, or set the driver's workload", client.namespace, name)}
	case foreign:
		return refusal{fmt.Errorf("the Deployment %s is scaled for %s; give each pool and deployment its own, or remove its annotation %s",
			name, owner, ownerAnnotation)}
	case err != nil:
		return err
	}
	for r := range s.each(Stopping) {
		if err := client.remove(ctx, r.Instance); err != nil {
			return err
		}
	}
	// Pods that someone else added may be serving. They are adopted, and drained like any other.
	if stopping == 0 {
		wanted = max(wanted, w.Spec.Replicas)
	}
	if wanted == w.Spec.Replicas && (owner != "") == (wanted > 0) {
		return nil
	}
	annotations := object{ownerAnnotation: nil}
	if wanted > 0 {
		annotations[ownerAnnotation] = s.key()
	}
	change := object{"metadata": object{"annotations": annotations}, "spec": object{"replicas": wanted}}
	// Only a claim needs the version, which every change of the workload's status would outdate.
	if owner == "" {
		change["metadata"].(object)["resourceVersion"] = w.ResourceVersion
	}
	return client.patch(ctx, "deployments", name, change)
}

// remove deletes a pod before the scale goes down, since a ReplicaSet would otherwise choose for itself. If it makes
// a replacement meanwhile, that one is not ready, and so goes first. The cost covers its seeing the deletion late.
func (c *namespaceClient) remove(ctx context.Context, pod string) error {
	if pod == "" {
		return nil
	}
	err := c.patch(ctx, "pods", pod, object{"metadata": object{"annotations": object{deletionCostAnnotation: strconv.Itoa(-math.MaxInt32)}}})
	if err == nil {
		err = c.at(c.rest.Delete(), "pods", pod).Do(ctx).Error()
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (k *kubernetesDriver) observe(ctx context.Context, v *visit) (_ map[string]*sighting, err error) {
	defer func() {
		if err != nil {
			k.clients.Delete(v.site.place()) // The kubeconfig may have newer credentials.
		}
	}()
	client, err := k.client(v.site)
	if err != nil {
		return nil, err
	}
	workloads, err := fetch[list[workload]](ctx, client.at(client.rest.Get(), "deployments"))
	if err != nil {
		return nil, err
	}
	settings, seen, suitors := v.site.Driver.Kubernetes, map[string]*sighting{}, map[string][]string{}
	for _, deployment := range slices.Concat(slices.Sorted(maps.Keys(v.config.Deployments)), slices.Sorted(maps.Keys(v.shards))) {
		name := settings.WorkloadOf(deployment)
		suitors[name] = append(suitors[name], deployment)
	}
	for _, w := range workloads.Items {
		// Another pool's claim keeps its suffix, and so names no deployment.
		deployment := strings.TrimSuffix(w.Annotations[ownerAnnotation], "@"+v.site.Pool)
		if deployment == "" {
			deployment = v.likeliest(suitors[w.Name])
		}
		if deployment == "" || strings.Contains(deployment, "@") || settings.WorkloadOf(deployment) != w.Name ||
			w.Spec.Replicas == 0 && v.shards[deployment] == nil {
			continue
		}
		pods, err := client.podsOf(ctx, w)
		if err != nil {
			return nil, err
		}
		seen[deployment] = &sighting{declared: w.Spec.Replicas}
		for _, p := range pods {
			seen[deployment].instances = append(seen[deployment].instances, p.instance(settings))
		}
	}
	return seen, nil
}

// likeliest says which deployment, if any, an unclaimed workload runs for this pool. Pools of other accelerators may
// share the namespace, and a workload with a fixed name suits every deployment.
func (v *visit) likeliest(deployments []string) (best string) {
	pool, pooled := v.config.Pools[v.site.Pool]
	for _, name := range deployments {
		switch d := v.config.Deployments[name]; {
		case v.shards[name] != nil && len(v.shards[name].Replicas) > 0:
			return name
		case !pooled || d.Accelerators[v.site.Accelerator] == 0:
		case best == "" || fits(d.Deployment, pool.Pool) == nil:
			best = name
		}
	}
	return best
}
