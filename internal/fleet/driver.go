package fleet

import (
	"context"
	"errors"
)

// driver reaches pools of one kind. Calls for one site never overlap, and none waits for a replica to start or stop.
type driver interface {
	// apply starts the shard's starting replicas and stops its stopping ones. It is repeated at every visit.
	apply(ctx context.Context, s *shard) error
	// observe says what runs, by deployment. It covers at least the visit's shards, and in a survey looks for more.
	observe(ctx context.Context, v *visit) (map[string]*sighting, error)
}

// refusal is an error of apply that waiting won't cure.
type refusal struct{ error }

func isRefusal(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return refused
}

// sighting is what a pool holds of one deployment.
type sighting struct {
	instances []*instance
	// declared is how many replicas the pool means to run. Instances beyond it, such as a rollout's, are spares.
	declared int
	// strangers are the names of replicas that another pool or fleet started. They are not among the instances.
	strangers []string
}

// instance is something that a driver runs, or was told of.
type instance struct {
	id, address string
	// vouched says that the driver checks readiness itself, so that healthy needs no probe.
	vouched, healthy bool
	// idle and busy say that the server itself reports no request, or some. It is asked only while it drains.
	idle, busy bool
	// waiting says why it is not ready, and failure why it never will be.
	waiting, failure string
	stopFailure      string
	// unplaceable says that the pool has no room for it.
	unplaceable bool
	// leaving says that the pool is taking it away, and withdrawn that the operator wants it drained.
	leaving, withdrawn bool
}

func (i *instance) usable() bool { return !i.leaving && !i.withdrawn && i.failure == "" }
