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
	attemptsLeft := a.call.Attempt < a.call.Record.Attempts
	wait := llm.Wait(a.reply.headers, body, time.Now())
	a.settle(routing.Outcome{Class: a.blame(failure.Class, attemptsLeft), Wait: wait})

	switch {
	case a.reply.released:
		a.finishSettled()
	case failure.Class == llm.RejectsUsage && attemptsLeft:
		a.retry(wire.CauseUsage)
	case failure.Class == llm.CallersFault || failure.Class == llm.RejectsUsage:
		a.relay(failure, body)
	case a.service.router.Prospect(&a.call, failure.Class) == routing.Nothing:
		a.giveUp(failure, body, wait)
	case failure.Class == llm.DoesNotFit:
		a.retry(wire.CauseSize)
	case a.reply.succeeded() && failure.Class != llm.Throttled:
		a.retry(wire.CauseErrorInReply)
	case failure.Class == llm.NoMoney:
		// It may have come as a 429, which the next attempt would take for a passing limit.
		a.retry(strconv.Itoa(http.StatusPaymentRequired))
	default:
		a.retry(strconv.Itoa(failure.Status))
	}
}

// blame is the class that the backend is held to, which leaves out what a caller could have brought about.
func (a *attempt) blame(class llm.Class, attemptsLeft bool) llm.Class {
	passesNameThrough := !a.call.Target.Model.Name.Exact() && a.call.Target.BackendModel == ""
	// An error may mention stream_options only because it quotes the request. The next attempt will tell.
	if class == llm.NotFound && passesNameThrough || class == llm.RejectsUsage && attemptsLeft {
		return llm.CallersFault
	}
	return class
}

// giveUp relays the backend's own reply where that is the truth about the request. If another backend failed
// in some other way, the model may well exist there.
func (a *attempt) giveUp(failure llm.Failure, body []byte, wait time.Duration) {
	failedOtherwise := func(t routing.Tried) bool { return t.Class != llm.NotFound }
	if failure.Class == llm.DoesNotFit || failure.Class == llm.NotFound && !slices.ContainsFunc(a.call.Tried, failedOtherwise) {
		a.relay(failure, body)
		return
	}
	a.refuse(a.service.router.FinalError(&a.call, failure, wait))
}

// relay passes a refusal on as it is, unless it is a proxy's page that no SDK could read.
func (a *attempt) relay(failure llm.Failure, body []byte) {
	if body = bytes.TrimSpace(body); a.reply.succeeded() || bytes.HasPrefix(body, []byte("{")) || bytes.HasPrefix(body, []byte("[")) {
		a.finishSettled()
		return
	}
	a.refuse(llm.Errorf(failure.Status, llm.CodeBackendFailed, "Backend %s answered %d %s.",
		a.call.Target.BackendName, failure.Status, http.StatusText(failure.Status)))
}

// retry ends this attempt and has the front stage start another. The client sees this reply only if a reload
// has just lowered the number of attempts.
func (a *attempt) retry(cause string) {
	failure := llm.Errorf(http.StatusServiceUnavailable, llm.CodeBackendFailed, "Backend %s failed (%s).", a.call.Target.BackendName, cause)
	out := a.out.immediate(failure.Status, failure.Body(a.dialect), wire.RetryYes+cause)
	out.header(wire.TargetHeader, a.call.Target.ID)
	a.send(out)
	a.done = true
}
