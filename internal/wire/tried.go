package wire

import (
	"strconv"
	"strings"

	"tradewind/internal/llm"
	"tradewind/internal/routing"
)

// Causes that follow RetryYes, where the backend's status does not tell the story.
const (
	CauseSlow         = "slow"
	CauseErrorInReply = "error"
	CauseUsage        = "usage"
	CauseSize         = "size"
	CauseDead         = "dead"
	// CauseUnchecked is the fallback's refusal of a request under a cap. No backend was tried.
	CauseUnchecked = "unchecked"
)

// RetriableStamp matches each stamp that earns another attempt: a backend's failure that no extproc judged,
// or one of Envoy's own other than the total timeout.
const RetriableStamp = `(3\d\d|40[1-48]|412|429|498|5\d\d)-|\d+(U[CFHOPR]|NC|SI|LR|DF).*`

// MissingClusterFlag is Envoy's response flag for a pick whose cluster it does not have.
const MissingClusterFlag = "NC"

// ParseTried reads TriedHeader. It also reports whether Envoy lacked the cluster of an earlier pick.
func ParseTried(header string) (tried []routing.Tried, missingCluster bool) {
	for entry := range strings.FieldsSeq(header) {
		target, verdict, _ := strings.Cut(entry, ":")
		if verdict == RetryYes+CauseUnchecked {
			continue
		}
		tried = append(tried, readVerdict(target, verdict))
		missingCluster = missingCluster || strings.HasSuffix(verdict, MissingClusterFlag)
	}
	return tried, missingCluster
}

func readVerdict(target, verdict string) routing.Tried {
	tried := routing.Tried{Target: target, Class: llm.Broken}
	cause := strings.TrimSuffix(strings.TrimPrefix(verdict, RetryYes), "-")
	if status, err := strconv.Atoi(cause); err == nil {
		tried.What, tried.Class = "answered "+cause, llm.Classify(status, nil).Class
		return tried
	}
	switch flags, _, _ := strings.Cut(strings.TrimLeft(cause, "0123456789"), ","); flags {
	case CauseSlow:
		tried.What = "sent no token in time"
	case CauseErrorInReply:
		tried.What = "sent an error in place of an answer"
	case CauseDead:
		tried.What = "was found dead"
	case CauseSize:
		tried.What, tried.Class = "found the prompt too long", llm.DoesNotFit
	case CauseUsage:
		tried.What, tried.Class, tried.Repeatable = "refused stream_options", llm.RejectsUsage, true
	case "UC":
		// The backend may just have been closing an idle connection.
		tried.What, tried.Repeatable = "closed the connection", true
	case "UF", "UH", "DF":
		tried.What = "could not be reached"
	case "SI":
		tried.What = "went silent"
	default:
		tried.What = "failed (Envoy flag " + flags + ")"
	}
	return tried
}
