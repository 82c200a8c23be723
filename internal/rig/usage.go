//go:build linux

package rig

import (
	"syscall"
	"time"
)

// Usage waits for the process to end, however long that takes. It returns the exit code, the CPU time and the peak
// memory in MB. Linux starts a child's peak at its parent's.
func (p *Process) Usage() (code int, cpu time.Duration, memory int) {
	<-p.ended
	state := p.cmd.ProcessState
	return state.ExitCode(), state.UserTime() + state.SystemTime(), int(state.SysUsage().(*syscall.Rusage).Maxrss >> 10)
}
