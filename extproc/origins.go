package extproc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/store"
)

const (
	// lookupLimit bounds the one wait for Redis on a request's path. A follow-up can come before the note of its
	// predecessor, which travels by the access log, so a miss is asked about again until then.
	lookupLimit    = time.Second
	lookupInterval = 25 * time.Millisecond
	// noteBacklog bounds the notes that wait for Redis.
	noteBacklog = 10_000
)

// origins knows which backend holds the state of each Responses call.
type origins struct {
	// recent spares a lookup on the replica that saw the answer, and serves it while Redis is away.
	recent store.Store
	unsent chan [2]string
}

func newOrigins() origins {
	return origins{recent: store.NewMemory(), unsent: make(chan [2]string, noteBacklog)}
}

// originKey keeps one tenant from finding another's state, and Redis from holding any part of an answer.
func originKey(tenant, mark string) string {
	digest := sha256.Sum256([]byte(tenant + "\x00" + mark))
	return base64.RawURLEncoding.EncodeToString(digest[:15])
}

// noteOrigin never waits.
func (s *Service) noteOrigin(tenant string, target *routing.Target, marks ...string) {
	for _, mark := range marks {
		if mark == "" {
			continue
		}
		key := originKey(tenant, mark)
		// The memory store fails only when its context has ended.
		_ = s.origins.recent.Remember(context.Background(), "", map[string]string{key: target.BackendName})
		select {
		case s.origins.unsent <- [2]string{key, target.BackendName}:
		default:
		}
	}
}

// shareOrigins writes notes as they come, and keeps trying those that Redis did not take.
func (s *Service) shareOrigins(ctx context.Context) {
	batch := map[string]string{}
	var retry <-chan time.Time
	for ctx.Err() == nil {
		incoming := s.origins.unsent
		if retry != nil {
			incoming = nil
		}
		select {
		case note := <-incoming:
			batch[note[0]] = note[1]
		case <-retry:
		case <-ctx.Done():
		}
		for len(s.origins.unsent) > 0 && len(batch) < noteBacklog {
			note := <-s.origins.unsent
			batch[note[0]] = note[1]
		}
		if retry = nil; len(batch) > 0 && !s.sendOrigins(ctx, batch) {
			retry = time.After(shareInterval)
		}
	}
}

func (s *Service) sendOrigins(ctx context.Context, batch map[string]string) bool {
	ctx, cancel := outlasting(ctx)
	defer cancel()
	sent := s.Store.Remember(ctx, s.record.Load().Fleet, batch) == nil
	if sent {
		clear(batch)
	}
	return sent
}

// findOrigin names the backend that holds the state, or says why the request can't be served.
func (s *Service) findOrigin(ctx context.Context, tenant, mark string) (string, *llm.Error) {
	ctx, cancel := context.WithTimeout(ctx, lookupLimit)
	defer cancel()
	key, reachable := originKey(tenant, mark), false
	for ctx.Err() == nil {
		backend, _ := s.origins.recent.Recall(ctx, "", key)
		if backend == "" {
			var err error
			backend, err = s.Store.Recall(ctx, s.record.Load().Fleet, key)
			reachable = reachable || err == nil
		}
		if backend != "" {
			return backend, nil
		}
		time.Sleep(lookupInterval)
	}
	if !reachable {
		return "", llm.Errorf(http.StatusServiceUnavailable, llm.CodeStateUnknown,
			"This request continues an earlier response, and the gateway can't reach Redis to learn which backend holds it. Try again.")
	}
	return "", llm.Errorf(http.StatusBadRequest, llm.CodeStateUnknown,
		"This request continues an earlier response, by previous_response_id or encrypted reasoning, that the gateway does not know. "+
			"It may be another tenant's, or over %d days old. Send the whole conversation without either.", int(store.NoteLifetime.Hours()/24))
}

// followEarlierCalls ties the call to the backend that has its state, or else leans it towards a warm cache. Then it picks.
func (a *attempt) followEarlierCalls(body *llm.Request) {
	call := &a.call
	if call.Endpoint == llm.Responses {
		a.stored = body.Stored()
		if mark := body.StateMark(); mark != "" && a.record.HasChoice(call.ModelName) {
			a.pickOrigin(call.Tenant, mark)
			return
		}
	}
	switch session := a.session(body); {
	case !call.Endpoint.Streams():
	case session != "":
		call.Affinity = routing.SessionAffinity(call.Tenant, session)
	default:
		parts := body.PromptParts()
		call.Affinity = routing.PromptAffinity(call.Tenant, parts[:]...)
	}
	a.pick()
}

func (a *attempt) pickOrigin(tenant, mark string) {
	a.aside(func(ctx context.Context) {
		origin, refusal := a.service.findOrigin(ctx, tenant, mark)
		a.locked(func() {
			if a.call.Origin = origin; refusal != nil {
				a.refuse(refusal)
			} else {
				a.pick()
			}
		})
	})
}

func (a *attempt) session(body *llm.Request) string { return cmp.Or(a.head.session, body.CacheKey()) }

// noteStateIn remembers where the state in part of a plain reply came from. The id stands at the reply's start.
func (a *attempt) noteStateIn(part []byte, isStart bool) {
	if a.call.Endpoint != llm.Responses {
		return
	}
	marks := llm.EncryptedMarks(part)
	if isStart && a.stored {
		marks = append(marks, llm.ResponseID(part))
	}
	a.service.noteOrigin(a.call.Tenant, a.call.Target, marks...)
}
