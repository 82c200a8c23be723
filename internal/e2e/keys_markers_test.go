package e2e

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

// marker starts every key, token and password of a markedGateway.
const marker = "secret-"

// markedGateway has a secret of every kind, and gathers what it shows, by where that was shown.
type markedGateway struct {
	*rig.Gateway
	client, admin rig.Client
	redis         *testbed.Redis
	env           []string
	requestLog    string
	// disguised are the secrets, and the forms of them, that the marker would not find.
	disguised []string
	shown     map[string]string
}

// startMarked has the names that everyAdminCall needs. Each backend but spare refuses its key, and quotes it as it does so.
func startMarked(t *testing.T) *markedGateway {
	t.Helper()
	authority, proxy := rig.NewAuthority(t), rig.StartProxy(t, rig.ProxyOptions{Password: "secret-proxy"})
	pair := authority.Issue("127.0.0.1")
	quote := func(status int) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.WriteHeader(status)
			fmt.Fprintf(w, `{"error":{"message":"Invalid API key %s%s"}}`, r.Header.Get("api-key"), r.Header.Get("Authorization"))
		}
	}
	// The replica passes its health check, so that it gets requests.
	replica := http.NewServeMux()
	replica.Handle("POST /", quote(http.StatusUnauthorized))
	replica.HandleFunc("GET /", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"data":[{"id":"own"}]}`) })

	g := &markedGateway{
		redis:      testbed.StartRedis(t, "--user", "gateway", "on", ">secret-redis", "~*", "&*", "+@all"),
		env:        append(keysOf("broke", "sound", "spare", "oss", "acme", "idle", "admin"), "TRADEWIND_TOKEN=secret-link", "PROXY="+proxy.URL),
		requestLog: filepath.Join(t.TempDir(), "requests.jsonl"), shown: map[string]string{},
		disguised: []string{strings.Split(pair.Key, "\n")[1], base64.StdEncoding.EncodeToString([]byte(pair.Key))},
	}
	// Base64 has three spellings of the marker, by its offset. Their first and last letters depend on its neighbours.
	for offset := range 3 {
		encoded := base64.RawStdEncoding.EncodeToString([]byte(strings.Repeat(" ", offset) + marker))
		g.disguised = append(g.disguised, encoded[(offset*4+2)/3:len(encoded)-1])
	}
	g.Gateway = rig.Start(t, rig.Options{
		RedisURL: "redis://gateway:secret-redis@" + g.redis.Addr(), EnvoyLogLevel: "debug", Env: g.env, ExtprocArgs: []string{"--request-log", g.requestLog},
		Files: map[string]string{"cert.pem": pair.Cert, "key.pem": pair.Key},
		Config: fmt.Sprintf(`
gateway: {region: paris, tls: {cert_file: cert.pem, key_file: key.pem}}
admin: {token: {env: KEY_admin}}
regions: {paris: {scope: EUROPE}}
backends:
  broke: {url: %q, api_key: {env: KEY_broke}}
  sound: {url: %q, api_key: {env: KEY_sound, header: api-key}}
  spare: {url: "http://spare.invalid:%s/v1", api_key: {env: KEY_spare}, egress: {proxy: {env: PROXY}}}
models:
  m: {strategy: ordered, targets: [{backend: broke, price: {input: 1, output: 2}}, {backend: sound, price: {input: 3, output: 4}}]}
  own: {targets: [{deployment: oss, price: {input: 0, output: 0}}]}
  proxied: {strategy: ordered, targets: [{backend: spare, price: {input: 3, output: 4}}, {backend: sound, price: {input: 3, output: 4}}]}
tenants: {acme: {api_keys: [{env: KEY_acme}], budget: {usd: 100, per: month, on_exhausted: continue}}, idle: {api_keys: [{env: KEY_idle}]}}
pools: {rack: {region: paris, accelerator: H100, gpus: 16, price_per_gpu_hour: 2, driver: {endpoints: {oss: [%q]}}}}
deployments: {oss: {replicas: 2, accelerators: {H100: 8}, api_key: {env: KEY_oss}}}`,
			rig.StartHandler(t, quote(http.StatusUnauthorized)).URL, rig.StartHandler(t, quote(http.StatusForbidden)).URL,
			portOf(rig.StartMock(t, mock.Options{Key: "secret-spare"}).Address), rig.StartHandler(t, replica).Address),
	})
	g.client, g.admin = authority.Client(t, "https://"+g.Address), rig.NewClient(t, "http://"+g.Admin)
	return g
}

func (g *markedGateway) ask(call string) rig.Reply {
	return g.admin.Do(http.MethodGet, "/v1/"+call, "", as("admin")...)
}

func (g *markedGateway) note(where string, reply rig.Reply) rig.Reply {
	g.shown[where] += fmt.Sprint(reply.Header, reply.Body)
	return reply
}

func (g *markedGateway) sendRequests(t *testing.T) {
	rig.Eventually(t, "the replica has refused its key", func() bool {
		return g.note("replies", g.client.Chat("own", as("acme")...)).Status == http.StatusBadGateway
	})
	rig.Expect(t, g.note("replies", g.client.Chat("m", as("acme", "x-request-id", "retried")...)), http.StatusBadGateway)
	rig.Expect(t, g.note("replies", g.client.Stream("m", as("acme")...)), http.StatusBadGateway)
	rig.Expect(t, g.note("replies", g.client.Stream("proxied", as("acme")...)), http.StatusOK, "spare")
	rig.Expect(t, g.note("replies", g.client.Do(http.MethodGet, "/v1/models", "", as("acme")...)), http.StatusOK)
	rig.Expect(t, g.note("replies", g.client.Chat("m", as("mistyped")...)), http.StatusUnauthorized)
}

func (g *markedGateway) runCommands(t *testing.T) {
	for line, want := range map[string]string{
		"check": "3 backends", "doctor --yes": "spare", "plan": "rack", "status": "spare", "events": "broke",
		"why retried": "sound", "explain m --tenant acme": "broke", "cost": "spare",
	} {
		for _, form := range []string{"", " --json"} {
			command := rig.Command(t, g.env, append(strings.Fields(line+form), "-c", g.ConfigFile())...)
			command.Wait()
			if g.shown["tradewind "+line+form] = command.Output.String(); form == "" {
				expectWords(t, command.Output.String(), want)
			}
		}
	}
	bootstrap := rig.Command(t, g.env, "envoy-config", "--xds", g.XDSAddress)
	bootstrap.Wait()
	g.shown["tradewind envoy-config"] = bootstrap.Output.String()
}

func (g *markedGateway) callAdmin(t *testing.T) {
	rig.Expect(t, g.note("a refusal of the admin's", g.admin.Do(http.MethodGet, "/v1/status", "", as("mistyped")...)), http.StatusUnauthorized)
	for _, line := range append(everyAdminCall(rig.StartScripted(t, nil).Address), "get /metrics", "get /healthz", "get /debug/pprof/goroutine?debug=2") {
		words := append(strings.Fields(line), "", "")
		reply := g.note(line, g.admin.Do(strings.ToUpper(words[0]), words[1], words[2], as("admin", "Content-Type", "application/json")...))
		if refused := reply.Status != http.StatusOK; refused != (words[3] == "!") {
			t.Errorf("%s: %v", line, reply)
		}
	}
}

func (g *markedGateway) readFiles(t *testing.T) {
	state := os.DirFS(filepath.Join(g.Folder, "tradewind-state"))
	err := fs.WalkDir(state, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasSuffix(path, ".json") {
			var content []byte
			content, err = fs.ReadFile(state, path)
			g.shown["the state file "+entry.Name()] = string(content)
		}
		return err
	})
	if err != nil || g.shown["the state file overrides.json"] == "" {
		t.Errorf("the state folder could not be read: %v", err)
	}
	content, _ := os.ReadFile(g.requestLog) // It then counts as empty.
	g.shown["the request log"] = string(content)
}

func TestKeysAppearInNoOutput(t *testing.T) {
	t.Parallel()
	g := startMarked(t)
	g.sendRequests(t)
	rig.Eventually(t, "xds knows of the requests", func() bool {
		return !slices.ContainsFunc([][2]string{{"cost", "spare"}, {"events", "broke"}, {"why?id=retried", "sound"}}, func(call [2]string) bool {
			return !strings.Contains(g.ask(call[0]).Body, call[1])
		})
	})
	g.runCommands(t)
	g.shown["extproc's metrics"] = rig.Fetch("http://" + g.Extprocs[0].Admin + "/metrics")
	g.shown["Envoy's config"], g.shown["Envoy's stats"] = g.Envoy.Get("/config_dump?include_eds"), g.Envoy.Get("/stats")

	g.KillExtprocs()
	g.sendRequests(t)
	g.Extprocs[0].Start()
	rig.Eventually(t, "the extproc is back", func() bool {
		return strings.Count(g.ask("status").Body, `"connected": true`) == 1
	})
	g.callAdmin(t)
	g.shown["Redis"] = redisContent(t, g.redis)

	// Failures are where a URL is quoted.
	g.redis.Do("ACL", "DELUSER", "gateway")
	g.Extprocs[0].AwaitOutput("Redis can't be used")
	rig.Eventually(t, "status tells of Redis", func() bool {
		return g.note("status without Redis", g.ask("status")).Field("redis.error") != ""
	})
	g.XDS.Stop()
	g.readFiles(t)
	g.shown["xds's log"], g.shown["extproc's log"] = g.XDS.Output.String(), g.Extprocs[0].Output.String()
	// At debug level Envoy logs each request's headers as they arrive, before any filter could hide the caller's key.
	g.shown["Envoy's log"] = strings.NewReplacer("'authorization', 'Bearer secret-acme'", "", "'authorization', 'Bearer secret-mistyped'", "").
		Replace(g.Envoy.Output.String())

	for where, text := range g.shown {
		if text == "" {
			t.Errorf("%s could not be read", where)
		}
		for _, secret := range append(g.disguised, marker) {
			if at := strings.Index(text, secret); at >= 0 {
				t.Errorf("%s shows a secret: %s", where, text[max(at-200, 0):min(at+60, len(text))])
			}
		}
	}
}

func redisContent(t *testing.T, redis *testbed.Redis) string {
	t.Helper()
	// DUMP reads a value of any type, and must not compress it.
	if err := redis.Client().ConfigSet(t.Context(), "rdbcompression", "no").Err(); err != nil {
		t.Fatal(err)
	}
	var content strings.Builder
	for _, key := range redis.Client().Keys(t.Context(), "*").Val() {
		content.WriteString(key + redis.Client().Dump(t.Context(), key).Val())
	}
	return content.String()
}
