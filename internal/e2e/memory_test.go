package e2e

import (
	"net/http"
	"testing"

	"tradewind/envoy"
	"tradewind/internal/llm"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

func TestEnvoyShortOfMemorySaysSo(t *testing.T) {
	t.Parallel()
	g := rig.StartWithoutEnvoy(t, rig.Options{Config: inOrder("", rig.StartMock(t, mock.Options{}))})
	admin := testbed.FreeAddr(t)
	bootstrap, err := envoy.Bootstrap{XDS: g.XDSAddress, Admin: admin, MaxHeap: 1 << 10}.Whole()
	if err != nil {
		t.Fatal(err)
	}
	rig.StartEnvoy(t, bootstrap, admin, rig.EnvoyOptions{}).AwaitReady()

	eachProtocol(t, g, func(t *testing.T, client rig.Client) {
		var reply rig.Reply
		rig.Eventually(t, "Envoy has looked at its heap", func() bool {
			reply = client.Chat("m")
			return reply.Err == nil && reply.Status != http.StatusOK
		})
		if reply.Status != http.StatusServiceUnavailable || reply.Field("error.code") != llm.CodeOverloaded || reply.Header.Get("retry-after") == "" {
			t.Errorf("got %v", reply)
		}
	})
}
