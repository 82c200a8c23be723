package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"tradewind/internal/config"
)

const kubernetesTimeout = 10 * time.Second

// namespaceClient reads only the fields that the driver needs. The typed clients would add 20 MB to the binary.
type namespaceClient struct {
	rest      *rest.RESTClient
	namespace string
}

// connect never falls back on the user's current context, which could be a cluster in any region.
func connect(k *config.KubernetesDriver) (*namespaceClient, error) {
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: k.Kubeconfig}
	if k.Kubeconfig == "" && k.Context != "" {
		rules.Precedence = clientcmd.NewDefaultClientConfigLoadingRules().Precedence
	}
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: k.Context})
	settings, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is named, and xds does not run in one; set the driver's kubeconfig or context")
	} else if err != nil {
		return nil, err
	}
	namespace, _, err := loader.Namespace()
	if err != nil {
		return nil, err
	}
	settings = dynamic.ConfigFor(settings)
	// Visits are paced already, and each makes one call at a time.
	settings.QPS, settings.Timeout, settings.UserAgent = -1, kubernetesTimeout, "tradewind"
	settings.WarningHandler = rest.NoWarnings{}
	client, err := rest.UnversionedRESTClientFor(settings)
	return &namespaceClient{client, cmp.Or(k.Namespace, namespace)}, err
}

// at narrows a request to deployments or pods, and to one of them if it is named.
func (c *namespaceClient) at(request *rest.Request, resource string, name ...string) *rest.Request {
	group := map[string]string{"deployments": "/apis/apps/v1", "pods": "/api/v1"}[resource]
	request = request.AbsPath(group).Namespace(c.namespace).Resource(resource)
	for _, only := range name {
		request = request.Name(only)
	}
	return request
}

func fetch[T any](ctx context.Context, request *rest.Request) (got T, err error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return got, err
	}
	body, _ := result.Raw()
	err = json.Unmarshal(body, &got)
	return got, err
}

type list[T any] struct {
	Items []T `json:"items"`
}

type object = map[string]any

func (c *namespaceClient) patch(ctx context.Context, resource, name string, change object) error {
	body, err := json.Marshal(change)
	if err != nil {
		return err
	}
	return c.at(c.rest.Patch(types.MergePatchType), resource, name).Body(body).Do(ctx).Error()
}

type workload struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Replicas int                   `json:"replicas"`
		Selector *metav1.LabelSelector `json:"selector"`
	} `json:"spec"`
}

// podsOf leaves out the pods of other workloads that have the same labels.
func (c *namespaceClient) podsOf(ctx context.Context, w workload) (pods []pod, err error) {
	selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector)
	if err != nil {
		return nil, fmt.Errorf("the selector of %s: %w", w.Name, err)
	}
	found, err := fetch[list[pod]](ctx, c.at(c.rest.Get(), "pods").Param("labelSelector", selector.String()))
	for _, p := range found.Items {
		if owner := metav1.GetControllerOfNoCopy(&p); owner != nil && owner.Name == w.Name+"-"+p.Labels["pod-template-hash"] {
			pods = append(pods, p)
		}
	}
	return pods, err
}
