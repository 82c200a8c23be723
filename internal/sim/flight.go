package sim

import (
	"slices"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

// Attempt is one try at a request.
type Attempt struct {
	Request *Request
	// Gateway indexes Setup.Gateways.
	Gateway int
	// Tried holds the targets of the earlier attempts, and Target this one's, as indexes of Fleet.Targets.
	Tried  []int
	Target int
	// Sent is when it left for its target. FirstToken is the time from then, once a stream has had one.
	Sent, FirstToken time.Duration
}

// picker stands where the extproc does: it decides each attempt, and hears how it went.
type picker interface {
	// start leads to f.send or f.finish, now or later.
	start(f *flight)
	firstToken(f *flight)
	succeeded(f *flight)
	// failed reports whether another attempt follows.
	failed(f *flight, class llm.Class) bool
	// hasAlternative reports whether an overdue stream has somewhere better to go.
	hasAlternative(f *flight) bool
	reprice(record *routing.Record)
}

// flight carries an Attempt between its picker and its server.
type flight struct {
	Attempt
	run       *run
	call      routing.Call
	server    *server
	roundTrip time.Duration
	price     routing.Price
	cached    int
	// running says that it holds a slot, and over that its gateway is done with it.
	running, over bool
}

// send takes a zero firstTokenTimeout for none.
func (f *flight) send(target int, firstTokenTimeout time.Duration) {
	r := f.run
	f.Target, f.Sent, f.server, f.price = target, r.now, r.servers[target], r.fleet.Targets[target].Price
	f.roundTrip = r.roundTrips[f.Gateway][target]
	r.tally.attempted(f.Request)
	if firstTokenTimeout > 0 {
		r.after(firstTokenTimeout, f.onFirstTokenDeadline)
	}
	f.server.receive(f)
	if !f.running {
		f.awaitSilence()
	}
}

// awaitSilence ends a call that is queued or hung when the model's timeouts would.
func (f *flight) awaitSilence() {
	model := f.run.fleet.Model
	wait := f.Request.At + model.Timeouts.Total - f.run.now
	if !f.Request.Plain {
		wait = min(wait, model.Silence())
	}
	f.run.after(max(wait, 0), func() {
		if !f.over && !f.running {
			f.end(llm.Broken)
			f.finish(false)
		}
	})
}

func (f *flight) onFirstToken() {
	if !f.over {
		f.FirstToken = f.run.now - f.Sent
		f.run.picker.firstToken(f)
	}
}

func (f *flight) onFirstTokenDeadline() {
	switch {
	case f.over || f.FirstToken > 0:
	case f.run.picker.hasAlternative(f):
		f.fail(llm.Broken)
	default:
		f.run.after(time.Second, f.onFirstTokenDeadline)
	}
}

func (f *flight) succeed() {
	if !f.over {
		f.over = true
		f.run.picker.succeeded(f)
		f.finish(true)
	}
}

func (f *flight) fail(class llm.Class) {
	switch {
	case f.over:
	case f.end(class):
		next := &flight{run: f.run, Request: f.Request, Gateway: f.Gateway, Tried: append(f.Tried, f.Target)}
		next.call.Tried = slices.Concat(f.call.Tried, []routing.Tried{{Target: f.run.fleet.Targets[f.Target].ID, Class: class}})
		f.run.picker.start(next)
	default:
		f.finish(false)
	}
}

func (f *flight) end(class llm.Class) (again bool) {
	f.over = true
	f.server.drop(f)
	return f.run.picker.failed(f, class)
}

// finish ends the request.
func (f *flight) finish(answered bool) {
	f.run.unfinished--
	if answered {
		f.run.tally.answered(f)
	} else {
		f.run.tally.failed(f.Request)
	}
}

func (f *flight) usage() llm.Usage {
	return llm.Usage{Input: int64(f.Request.Prompt), Output: int64(f.Request.Output), Cached: int64(f.cached)}
}
