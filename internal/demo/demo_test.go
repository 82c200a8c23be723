package demo

import (
	"fmt"
	"net"
	"strings"
	"testing"
)

func TestOnlyTheUsualAddressGivesWayToAFreeOne(t *testing.T) {
	holder, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	taken := holder.Addr().String()
	if address, err := chooseAddress("", taken); err != nil || address == taken {
		t.Errorf("with the usual address taken, got %q, %v", address, err)
	}
	for given, want := range map[string]string{taken: "in use", "8080": "not a loopback", ":8080": "not a loopback", "0.0.0.0:8080": "not a loopback"} {
		if address, err := chooseAddress(given, taken); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %q, %v; want an error with %q", given, address, err, want)
		}
	}
}

func TestAnAnswerWrapsBetweenWords(t *testing.T) {
	var out strings.Builder
	wrapped := &wrapping{out: &out}
	for range 10 {
		fmt.Fprint(wrapped, " centuries")
	}
	if want := strings.Repeat(" centuries", 7) + "\n  centuries centuries centuries"; out.String() != want {
		t.Errorf("got %q", out.String())
	}
}
