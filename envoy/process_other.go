//go:build !linux

package envoy

import "syscall"

// There is no parent-death signal here, so an Envoy whose parent is killed runs on.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true}
}
