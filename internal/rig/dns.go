package rig

import (
	"context"
	"net"
	"net/netip"
	"os"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

const resolverVariable = "TRADEWIND_RIG_RESOLVER"

// DNS is a name server on loopback that gives the same addresses for every name.
type DNS struct {
	// Env makes the rig's commands use it.
	Env       string
	addresses atomic.Pointer[[]string]
}

// StartDNS serves IPv4 addresses until the test ends.
func StartDNS(t testing.TB, addresses ...string) *DNS {
	t.Helper()
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	d := &DNS{Env: resolverVariable + "=" + socket.LocalAddr().String()}
	d.Set(addresses...)
	go func() {
		for packet := make([]byte, 1500); ; {
			size, from, err := socket.ReadFrom(packet)
			if err != nil {
				return
			}
			if reply, err := d.answer(packet[:size]); err == nil {
				_, _ = socket.WriteTo(reply, from)
			}
		}
	}()
	return d
}

// Set replaces the addresses.
func (d *DNS) Set(addresses ...string) { d.addresses.Store(&addresses) }

func (d *DNS) answer(query []byte) ([]byte, error) {
	var message dnsmessage.Message
	if err := message.Unpack(query); err != nil {
		return nil, err
	}
	message.Response, message.Authoritative, message.Additionals = true, true, nil
	for _, question := range message.Questions {
		for _, address := range *d.addresses.Load() {
			if question.Type == dnsmessage.TypeA {
				message.Answers = append(message.Answers, dnsmessage.Resource{
					Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class},
					Body:   &dnsmessage.AResource{A: netip.MustParseAddr(address).As4()},
				})
			}
		}
	}
	return message.Pack()
}

func useTestResolver() {
	if server := os.Getenv(resolverVariable); server != "" {
		net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "udp", server)
		}}
	}
}
