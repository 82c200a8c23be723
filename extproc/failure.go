package extproc

import (
	"bytes"
	"net/http"
	"slices"
	"strconv"
	"time"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
	"tradewind/internal/wire"
)

// fail decides what follows a backend's refusal or error: another attempt, its own reply, or our error.
func (a *attempt) fail(failure llm.Failure, body []byte) {
	if failure.Class == llm.RejectsUsage && !a.askedUsage {
		failure.Class = llm.CallersFault
	}
	attemptsLeft := a.request.Attempt < a.table.Attempts
	wait := llm.Wait(a.reply.headers, body, time.Now())
	a.settle(routing.Outcome{Class: a.blame(failure.Class, attemptsLeft), Wait: wait})

	switch {
	case a.reply.released:
		a.finish(settledHere)
	case failure.Class == llm.RejectsUsage && attemptsLeft:
		a.retry(wire.CauseUsage)
	case a.isCallersAnswer(failure.Class):
		a.relay(failure, body)
	case a.pick.Last:
		a.refuse(a.service.router.FinalError(&a.request, a.pick.Target, failure, wait))
	case a.reply.succeeded():
		a.retry(wire.CauseErrorInReply)
	default:
		a.retry(strconv.Itoa(a.reply.status))
	}
}

// blame is the class that the backend is held to, which leaves out what a caller could have brought about.
func (a *attempt) blame(class llm.Class, attemptsLeft bool) llm.Class {
	passesNameThrough := !a.request.Model.Name.Exact() && a.pick.Target.BackendModel == ""
	// An error may mention stream_options only because it quotes the request. The next attempt will tell.
	if class == llm.NotFound && passesNameThrough || class == llm.RejectsUsage && attemptsLeft {
		return llm.CallersFault
	}
	return class
}

// isCallersAnswer reports whether the backend's own reply is the truth about the request.
func (a *attempt) isCallersAnswer(class llm.Class) bool {
	switch class {
	case llm.CallersFault, llm.DoesNotFit, llm.RejectsUsage:
		return true
	case llm.NotFound:
		// If another backend failed in some other way, the model may well exist there.
		return a.pick.Last && !slices.ContainsFunc(a.request.Tried, func(t routing.Tried) bool { return t.Class != llm.NotFound })
	default:
		return false
	}
}

// relay passes a refusal on as it is, unless it is a proxy's page that no SDK could read.
func (a *attempt) relay(failure llm.Failure, body []byte) {
	if body = bytes.TrimSpace(body); a.reply.succeeded() || bytes.HasPrefix(body, []byte("{")) || bytes.HasPrefix(body, []byte("[")) {
		a.finish(settledHere)
		return
	}
	a.refuse(llm.Errorf(failure.Status, llm.CodeBackendFailed, "Backend %s answered %d %s.",
		a.pick.Target.BackendName, failure.Status, http.StatusText(failure.Status)))
}

// retry ends this attempt and has the front stage start another. The client sees this reply only if a reload
// has just lowered the number of attempts.
func (a *attempt) retry(cause string) {
	failure := llm.Errorf(http.StatusServiceUnavailable, llm.CodeBackendFailed, "Backend %s failed (%s).", a.pick.Target.BackendName, cause)
	out := a.out.immediate(failure.Status, failure.Body(a.dialect), wire.RetryYes+cause)
	out.header(wire.TargetHeader, a.pick.Target.ID)
	a.send(out)
	a.done = true
}
