package extproc

import (
	"context"

	"tradewind/internal/llm"
	"tradewind/internal/rpc"
	"tradewind/internal/wire"
)

const (
	// bodyBudget bounds the large request bodies that are in memory at once. The rest wait in Envoy.
	bodyBudget = 128 << 20
	// largeBody takes so long to read and copy that other attempts must not wait for it.
	largeBody = 1 << 20
)

// requestContent is the request's body, until the attempt has been sent.
type requestContent struct {
	// buffer is nil if another goroutine may be reading it, and is then left to the collector.
	buffer *rpc.Buffer
	size   int
	parsed llm.Request
	// admitted is the part of bodyBudget that this body holds.
	admitted int64
	queued   bool
}

// admitBody answers the request's headers, at which Envoy sends the body.
func (a *attempt) admitBody() {
	size, bodies := min(a.head.contentLength, bodyBudget), a.service.bodies
	if size <= largeBody {
		a.send(a.out.reset(0).answer(requestHeaders))
		return
	}
	// If Envoy gave up waiting, the request would go by the fallback, past every limit and budget.
	a.send(a.out.extendTimeout(wire.LongestHold))
	a.aside(func(ctx context.Context) {
		if bodies.Acquire(ctx, size) != nil {
			return
		}
		a.locked(func() {
			a.body.admitted, size = size, 0
			a.send(a.out.reset(0).answer(requestHeaders))
		})
		bodies.Release(size)
	})
}

func (a *attempt) onRequestBody(message *rpc.Buffer) {
	content := a.in.content
	if a.body.size = len(content); a.body.size <= largeBody {
		a.body.buffer = message
		a.onRequest(llm.ParseRequest(content))
		return
	}
	a.aside(func(context.Context) {
		parsed, refusal := llm.ParseRequest(content)
		a.locked(func() { a.onRequest(parsed, refusal) })
	})
}

func (a *attempt) dropBody() {
	a.body.buffer.Recycle()
	if a.body.admitted > 0 {
		a.service.bodies.Release(a.body.admitted)
	}
	a.body = requestContent{}
}
