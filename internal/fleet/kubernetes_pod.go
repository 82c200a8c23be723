package fleet

import (
	"cmp"
	"net"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tradewind/internal/config"
)

type pod struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Containers []struct {
			ReadinessProbe *struct{} `json:"readinessProbe"`
		} `json:"containers"`
	} `json:"spec"`
	Status struct {
		Phase, Reason     string
		PodIP, HostIP     string
		Conditions        []struct{ Type, Status, Reason, Message string }
		ContainerStatuses []struct {
			State struct{ Waiting struct{ Reason string } }
		}
	} `json:"status"`
}

// drainedNode is the one reason for a DisruptionTarget that is an administrator's choice and not a loss.
const drainedNode = "EvictionByEvictionAPI"

// terminationSlack is how long after its grace period a pod counts as stuck, as on a node that has died.
const terminationSlack = time.Minute

func (p pod) instance(k *config.KubernetesDriver) *instance {
	i := &instance{id: p.Name, leaving: p.DeletionTimestamp != nil, waiting: "its pod is not ready"}
	if i.leaving && time.Since(p.DeletionTimestamp.Time) > terminationSlack {
		i.stopFailure = "its pod " + p.Name + " is still terminating after its grace period"
	}
	if ip := map[string]string{"pod": p.Status.PodIP, "node": p.Status.HostIP}[k.Address]; ip != "" {
		var err error
		if i.address, err = config.ParseReplicaAddress(net.JoinHostPort(ip, strconv.Itoa(k.Port))); err != nil {
			i.failure = "its pod is at " + ip + ": " + err.Error()
		}
	}
	for _, container := range p.Status.ContainerStatuses {
		if reason := container.State.Waiting.Reason; reason != "" {
			i.waiting = "its pod is in " + reason
		}
	}
	for _, condition := range p.Status.Conditions {
		switch holds := condition.Status == "True"; {
		case condition.Type == "Ready":
			i.healthy = holds && i.address != ""
		case condition.Type == "PodScheduled" && !holds:
			i.unplaceable, i.waiting = true, "its pod has no node: "+lastLine(cmp.Or(condition.Message, condition.Reason))
		case condition.Type == "DisruptionTarget" && holds && condition.Reason != drainedNode:
			i.failure = "its pod was pre-empted (" + condition.Reason + ")"
		}
	}
	if p.Status.Phase == "Failed" || p.Status.Phase == "Succeeded" {
		i.failure = cmp.Or(i.failure, strings.TrimSuffix("its pod has ended: "+p.Status.Reason, ": "))
	}
	// A pod with no readiness probe counts as ready while its model is still loading.
	i.vouched = !i.healthy
	for _, container := range p.Spec.Containers {
		i.vouched = i.vouched || container.ReadinessProbe != nil
	}
	return i
}
