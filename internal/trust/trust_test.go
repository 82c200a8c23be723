package trust

import (
	"net"
	"os"
	"testing"
)

func TestOnlyLoopbackAddressesAreLoopback(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1:1": true, "127.9.9.9:1": true, "[::1]:1": true, "localhost:1": true,
		":1": false, "0.0.0.0:1": false, "[::]:1": false, "192.0.2.1:1": false, "127.0.0.1": false, "": false,
	} {
		if IsLoopback(address) != want {
			t.Errorf("IsLoopback(%q) is %t", address, !want)
		}
	}
}

func TestListenReplacesOnlyAnAbandonedSocket(t *testing.T) {
	t.Chdir(t.TempDir()) // A socket's path must be short.
	listen := func(name string) (net.Listener, error) { return Credentials{}.Listen("xds", "unix:"+name) }
	first, err := listen("socket")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := listen("socket"); err == nil {
		t.Fatal("a socket in use was taken over")
	}

	first.(*net.UnixListener).SetUnlinkOnClose(false)
	_ = first.Close()
	second, err := listen("socket")
	if err != nil {
		t.Fatalf("after a crash: %v", err)
	}
	_ = second.Close()

	if err := os.WriteFile("file", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := listen("file"); err == nil {
		t.Error("an ordinary file was replaced")
	}
}
