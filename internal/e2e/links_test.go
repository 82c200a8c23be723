package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	corev3 "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	discoveryv3 "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	resourcev3 "github.com/envoyproxy/go-control-plane/pkg/resource/v3"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/routing"
	"tradewind/internal/testbed"
	"tradewind/internal/trust"
	"tradewind/internal/wire"
)

// printed is the output of a tradewind command that must succeed.
func printed(t *testing.T, env []string, args ...string) string {
	t.Helper()
	command := rig.Command(t, env, args...)
	if code := command.Wait(); code != 0 {
		t.Fatalf("tradewind %v ended with %d", args, code)
	}
	return command.Output.String()
}

// answeredLinks lists the services that tell a caller with credentials anything.
func answeredLinks(t *testing.T, g *rig.Gateway, credentials trust.Credentials) (answered []string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	dial := func(address string) *grpc.ClientConn {
		conn, err := credentials.Dial(address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		return conn
	}
	ask := func(link, address, method string, request proto.Message) {
		stream, err := dial(address).NewStream(ctx, &grpc.StreamDesc{ServerStreams: true, ClientStreams: true}, method)
		if err == nil && stream.SendMsg(request) == nil && stream.RecvMsg(&emptypb.Empty{}) == nil {
			answered = append(answered, link)
		}
	}
	ask("secrets", g.XDSAddress, discoveryv3.AggregatedDiscoveryService_StreamAggregatedResources_FullMethodName,
		&discoveryv3.DiscoveryRequest{TypeUrl: resourcev3.SecretType, Node: &corev3.Node{Id: "caller"}})
	ask("picks", g.Extprocs[0].Address, extprocv3.ExternalProcessor_Process_FullMethodName,
		&extprocv3.ProcessingRequest{Request: &extprocv3.ProcessingRequest_RequestHeaders{RequestHeaders: &extprocv3.HttpHeaders{}}})
	_ = wire.WatchRecords(ctx, dial(g.XDSAddress), "", func(*routing.Record) {
		answered = append(answered, "records")
		cancel()
	})
	return answered
}

func expectOnlyAnswered(t *testing.T, g *rig.Gateway, member trust.Credentials, strangers ...trust.Credentials) {
	t.Helper()
	rig.Expect(t, g.Stream("m"), http.StatusOK, "a")
	awaitAttempts(t, g, 1)
	if answered := answeredLinks(t, g, member); len(answered) != 3 {
		t.Errorf("the right credentials got only %v", answered)
	}
	for _, stranger := range strangers {
		if answered := answeredLinks(t, g, stranger); len(answered) > 0 {
			t.Errorf("%+v got %v", stranger, answered)
		}
	}
}

func keyedBackend(t *testing.T) string {
	return fmt.Sprintf("backends: {a: {url: %q, api_key: {env: KEY_a}}}\nmodels: {m: {targets: [{backend: a}]}}\n",
		rig.StartMock(t, mock.Options{Key: "secret-a"}).URL)
}

func TestTokenGuardsTheLinks(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Options{Config: keyedBackend(t), Env: append(keysOf("a"), wire.TokenVariable+"=100%right")})
	expectOnlyAnswered(t, g, trust.Credentials{Token: "100%right"}, trust.Credentials{}, trust.Credentials{Token: "wrong"})

	admin := testbed.FreeAddr(t)
	stranger := rig.StartEnvoy(t, printed(t, nil, "envoy-config", "--xds", g.XDSAddress, "--admin", admin), admin, rig.EnvoyOptions{})
	rig.Eventually(t, "an Envoy without the token is told why", func() bool { return strings.Contains(stranger.Output.String(), wire.TokenVariable) })
	if strings.Contains(stranger.Get("/config_dump"), "tradewind_a_") {
		t.Error("an Envoy without the token was given the backend")
	}
}

func TestMutualTLSGuardsTheLinks(t *testing.T) {
	t.Parallel()
	g, authority := rig.StartWithoutEnvoy(t, rig.Options{Config: keyedBackend(t), Env: keysOf("a")}), rig.NewAuthority(t)
	g.WriteFile("ca.pem", authority.PEM)
	identity := func(name string, signer *rig.Authority) trust.Credentials {
		pair := signer.Issue("127.0.0.1")
		g.WriteFile(name+".pem", pair.Cert)
		g.WriteFile(name+".key", pair.Key)
		path := filepath.Join(g.Folder, name)
		return trust.Credentials{CertFile: path + ".pem", KeyFile: path + ".key", CAFile: filepath.Join(g.Folder, "ca.pem")}
	}
	member := identity("member", authority)
	flags := []string{"--tls-cert", member.CertFile, "--tls-key", member.KeyFile, "--tls-ca", member.CAFile}
	for _, part := range []*rig.Process{g.XDS, g.Extprocs[0].Process} {
		part.Kill()
		part.Args = append(part.Args, flags...)
		part.Start()
	}
	admin := testbed.FreeAddr(t)
	bootstrap := printed(t, nil, append([]string{"envoy-config", "--xds", g.XDSAddress, "--admin", admin}, flags...)...)
	g.Envoy = rig.StartEnvoy(t, bootstrap, admin, rig.EnvoyOptions{})
	g.Envoy.AwaitReady()
	g.Envoy.AwaitExtprocs(1)

	expectOnlyAnswered(t, g, member, trust.Credentials{}, identity("stranger", rig.NewAuthority(t)))
}

func TestNothingListensBeyondLoopbackUnguarded(t *testing.T) {
	t.Parallel()
	// No machine has this address, so even a broken guard could not listen there.
	const beyond = "192.0.2.1:18000"
	file := filepath.Join(t.TempDir(), "tradewind.yaml")
	rig.WriteFile(t, file, keyedBackend(t)+fmt.Sprintf("admin: {listen: %q}", testbed.FreeAddr(t)))
	for _, args := range [][]string{
		{"xds", "-c", file, "--listen", beyond},
		{"extproc", "--xds", testbed.FreeAddr(t), "--listen", beyond},
		{"extproc", "--xds", testbed.FreeAddr(t), "--listen", testbed.FreeAddr(t), "--admin", beyond},
		{"envoy-config", "--admin", beyond},
	} {
		command := rig.Command(t, append(keysOf("a"), wire.TokenVariable+"=", "TRADEWIND_ADMIN_TOKEN="), args...)
		if command.Wait() == 0 || !strings.Contains(command.Output.String(), "loopback") {
			t.Errorf("tradewind %v was not refused for its address", args)
		}
	}
}

func TestAdminTokenGuardsAllButHealth(t *testing.T) {
	t.Parallel()
	config := keyedBackend(t)
	g := rig.StartWithoutEnvoy(t, rig.Options{Config: config, Env: append(keysOf("a", "admin"), "TRADEWIND_ADMIN_TOKEN=secret-admin")})
	xds, extproc := rig.NewClient(t, "http://"+g.Admin), rig.NewClient(t, "http://"+g.Extprocs[0].Admin)
	rig.Expect(t, xds.Do(http.MethodGet, "/v1/status", ""), http.StatusOK)
	rig.Expect(t, xds.Do(http.MethodGet, "/v1/status", "", "Host", "site.example"), http.StatusForbidden)

	g.Reconfigure(config + "admin: {token: {env: KEY_admin}}")
	rig.Expect(t, xds.Do(http.MethodGet, "/v1/status", ""), http.StatusUnauthorized)
	for _, admin := range []rig.Client{xds, extproc} {
		rig.Expect(t, admin.Do(http.MethodGet, "/healthz", ""), http.StatusOK)
		for _, path := range []string{"/metrics", "/debug/pprof/"} {
			rig.Expect(t, admin.Do(http.MethodGet, path, ""), http.StatusUnauthorized)
			rig.Expect(t, admin.Do(http.MethodGet, path, "", as("a")...), http.StatusUnauthorized)
			rig.Expect(t, admin.Do(http.MethodGet, path, "", as("admin", "Host", "admin.example")...), http.StatusOK)
		}
	}
}
