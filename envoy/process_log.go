package envoy

import (
	"io"
	"strings"
)

const (
	logTailBytes = 8 << 10
	logTailLines = 20
)

// A logTail passes Envoy's output on and keeps the end of it. It needs no lock: os/exec writes from
// one goroutine, and has finished when Wait returns.
type logTail struct {
	copyTo io.Writer
	last   []byte
}

func (t *logTail) Write(output []byte) (int, error) {
	t.last = append(t.last, output...)
	t.last = t.last[max(0, len(t.last)-logTailBytes):]
	if t.copyTo != nil {
		// An error returned from here would close Envoy's stderr, and lose the cause of its death.
		_, _ = t.copyTo.Write(output)
	}
	return len(output), nil
}

// quote returns the last lines, indented, as the end of an error message.
func (t *logTail) quote() string {
	text := strings.TrimSpace(string(t.last))
	if text == "" {
		return ""
	}
	lines := strings.Split(text, "\n")
	return "; its last log lines:\n  " + strings.Join(lines[max(0, len(lines)-logTailLines):], "\n  ")
}
