package envoy

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"
)

// loggedValues returns each value of an attribute in a text log.
func loggedValues(log *sharedOutput, attribute string) []string {
	var values []string
	for _, match := range regexp.MustCompile(" "+attribute+`=(\S+)`).FindAllStringSubmatch(log.String(), -1) {
		values = append(values, match[1])
	}
	return values
}

func debugLogger(log *sharedOutput) *slog.Logger {
	return slog.New(slog.NewTextHandler(log, &slog.HandlerOptions{Level: slog.LevelDebug}))
}

func TestSuperviseRestartsEnvoy(t *testing.T) {
	for name, test := range map[string]struct {
		signal    syscall.Signal
		goodStart time.Duration
	}{
		"ended after a good start": {syscall.SIGTERM, 0},
		"killed however early":     {syscall.SIGKILL, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			o, output := realEnvoyOptions(t, "node: {id: test}")
			policy := defaultRestartPolicy
			policy.goodStart = test.goodStart
			var log sharedOutput
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			result := make(chan error, 1)
			go func() { result <- policy.supervise(ctx, o, debugLogger(&log)) }()
			awaitRun := func(run int) (pid int) {
				output.await(t, servingLogLine, run)
				log.await(t, "Envoy started", run)
				pid, err := strconv.Atoi(loggedValues(&log, "pid")[run-1])
				if err != nil {
					t.Fatal(err)
				}
				return pid
			}

			if err := syscall.Kill(awaitRun(1), test.signal); err != nil {
				t.Fatal(err)
			}
			second := awaitRun(2)
			cancel()
			if err := <-result; err != nil {
				t.Errorf("got %v at the end of the context, want nil", err)
			}
			if err := syscall.Kill(second, 0); !errors.Is(err, syscall.ESRCH) {
				t.Errorf("Envoy outlived its supervisor: %v", err)
			}
		})
	}
}

func TestSuperviseReportsAFailedStart(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	policy := defaultRestartPolicy
	policy.goodStart = time.Hour // However slow the machine.

	for cause, bootstrap := range map[string]string{
		"misspelt_field": "misspelt_field: 1",
		"Address already in use": fmt.Sprintf("admin: {address: {socket_address: {address: 127.0.0.1, port_value: %d}}}",
			taken.Addr().(*net.TCPAddr).Port),
	} {
		t.Run(cause, func(t *testing.T) {
			o, _ := realEnvoyOptions(t, bootstrap)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			var log sharedOutput
			wantErrorWith(t, policy.supervise(ctx, o, debugLogger(&log)), "could not start Envoy", "exit status 1", cause)
			if runs := loggedValues(&log, "pid"); len(runs) != 1 {
				t.Errorf("Envoy was started %d times, want once", len(runs))
			}
		})
	}
}

func TestSuperviseBacksOffThenGivesUp(t *testing.T) {
	policy := restartPolicy{
		goodStart: time.Hour, stableRun: time.Hour,
		firstDelay: time.Millisecond, maxDelay: 4 * time.Millisecond, maxFailedStarts: 5,
	}
	script := writeScript(t, t.TempDir(), "echo out of memory; kill -KILL $$")
	var log sharedOutput
	err := policy.supervise(t.Context(), ProcessOptions{Binary: script}, debugLogger(&log))
	wantErrorWith(t, err, "signal: killed", "out of memory")
	if got, want := loggedValues(&log, "delay"), []string{"1ms", "2ms", "4ms", "4ms"}; !slices.Equal(got, want) {
		t.Errorf("the delays were %v, want %v", got, want)
	}
}
