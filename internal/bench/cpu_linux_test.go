//go:build bench

package bench

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTime is a process's user and system time over all its threads. The process's CPU clock counts nanoseconds,
// where /proc/PID/stat counts hundredths of a second.
func cpuTime(t *testing.T, pid int) time.Duration {
	t.Helper()
	const schedulerClock = 2
	var spent unix.Timespec
	// This is the id that clock_getcpuclockid(3) returns.
	if err := unix.ClockGettime(int32(^pid<<3|schedulerClock), &spent); err != nil {
		t.Fatalf("reading the CPU time of process %d: %v", pid, err)
	}
	return time.Duration(spent.Nano())
}

// watchMemory returns a function that gives the sum of the processes' highest resident sizes from now on, in bytes.
func watchMemory(t *testing.T, pids ...int) (peak func() int) {
	const resetPeak = "5"
	for _, pid := range pids {
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", pid), []byte(resetPeak), 0); err != nil {
			t.Fatal(err)
		}
	}
	return func() (sum int) {
		for _, pid := range pids {
			status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
			_, rest, _ := strings.Cut(string(status), "VmHWM:")
			var kib int
			if _, scanErr := fmt.Sscan(rest, &kib); err != nil || scanErr != nil {
				t.Fatalf("reading the memory of process %d: %v", pid, errors.Join(err, scanErr))
			}
			sum += kib << 10
		}
		return sum
	}
}

// pin puts the measured processes on one core, and this one, with its clients and backend, on the others.
func pin(t *testing.T, measured ...int) {
	t.Helper()
	var others, one unix.CPUSet
	if err := unix.SchedGetaffinity(0, &others); err != nil {
		t.Fatal(err)
	}
	if others.Count() < 2 {
		t.Fatal("the benchmark needs two cores: one for the gateway and one for its load")
	}
	core := 0
	for !others.IsSet(core) {
		core++
	}
	one.Set(core)
	others.Clear(core)
	for _, pid := range measured {
		setAffinity(t, pid, &one)
	}
	setAffinity(t, os.Getpid(), &others)
}

// setAffinity goes round twice, to catch a thread that was started by one that had not yet been moved.
func setAffinity(t *testing.T, pid int, cores *unix.CPUSet) {
	t.Helper()
	for range 2 {
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		if err != nil {
			t.Fatal(err)
		}
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			if err := unix.SchedSetaffinity(id, cores); err != nil && !errors.Is(err, unix.ESRCH) {
				t.Fatalf("pinning process %d: %v", pid, err)
			}
		}
	}
}
