package envoy

import (
	"log/slog"
	"sync"
	"syscall"
)

const (
	descriptorsPerStream   = 2 // One to the client and one to the backend.
	advisedDescriptorLimit = 8192
)

// shareDescriptorLimit makes children inherit the hard limit on open files, and returns the limit
// that they get, or 0 if it is unknown. Go raises its own soft limit at start, but gives children
// the old one, often 1,024, until the program calls Setrlimit itself.
var shareDescriptorLimit = sync.OnceValue(func() uint64 {
	var own syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &own) != nil {
		return 0
	}
	// macOS may report a hard limit that it won't grant; Go's own is then the most to be had.
	for _, soft := range []uint64{own.Max, own.Cur} {
		if syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: soft, Max: own.Max}) == nil {
			return soft
		}
	}
	return 0
})

func warnOfLowDescriptorLimit(log *slog.Logger) {
	if limit := shareDescriptorLimit(); limit > 0 && limit < advisedDescriptorLimit {
		log.Warn("Envoy may open few files, which caps the streams it can serve at once; "+
			"raise the hard limit (ulimit -Hn, systemd's LimitNOFILE, or Docker's --ulimit nofile)",
			"limit", limit, "streams", limit/descriptorsPerStream, "advised", advisedDescriptorLimit)
	}
}
