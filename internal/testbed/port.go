package testbed

import (
	"math/rand/v2"
	"net"
	"net/netip"
	"syscall"
	"testing"
)

// These ports lie below the range from which the kernel serves port 0 and outgoing connections.
const (
	firstPort = 20000
	portCount = 10000
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// FreeAddr returns a loopback host:port on which nothing listens. No other test, in this process or another,
// is given it until this one ends.
func FreeAddr(t testing.TB) string {
	t.Helper()
	for range 1000 {
		addr := netip.AddrPortFrom(loopback, firstPort+rand.N[uint16](portCount))
		// The UDP port of the same number is the lock: every process sees it, and it dies with its owner.
		lock, err := net.ListenUDP("udp", net.UDPAddrFromAddrPort(addr))
		if err != nil {
			continue
		}
		if canBindTCP(addr) {
			t.Cleanup(func() { _ = lock.Close() })
			return addr.String()
		}
		_ = lock.Close()
	}
	t.Fatal("found no free port on loopback")
	return ""
}

// canBindTCP holds forks off, or a child of a parallel test could keep the trial socket open for a moment.
func canBindTCP(addr netip.AddrPort) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return false
	}
	defer func() { _ = syscall.Close(socket) }()
	return syscall.Bind(socket, &syscall.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())}) == nil
}
