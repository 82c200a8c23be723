package e2e

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

func TestDoctorNamesEachFault(t *testing.T) {
	t.Parallel()
	authority, front, proxy := rig.NewAuthority(t), rig.StartTLSFront(t), rig.StartProxy(t, rig.ProxyOptions{Password: "secret-proxy"})
	sound, poor := rig.StartMock(t, mock.Options{Name: "org/model-1", Key: "secret-a"}), rig.StartMock(t, mock.Options{})
	poor.SetFault(mock.Fault{Kind: mock.FaultQuota})
	front.Serve("sound.invalid", authority.Issue("sound.invalid"), sound)
	front.Serve("", rig.NewAuthority(t).Issue("127.0.0.1"), sound)
	// The model's name says how it behaves.
	odd := rig.StartScripted(t, func(w http.ResponseWriter, r rig.Request) {
		refuse := func(status int, message string) {
			http.Error(w, fmt.Sprintf(`{"error":{"message":%q}}`, message), status)
		}
		switch model := gjson.Get(r.Body, "model").Str; {
		case model == "absent":
			refuse(http.StatusNotFound, "no such model for "+r.Header.Get("Authorization"))
		case model == "strict":
			refuse(http.StatusBadRequest, "unknown field stream_options")
		case model == "reasoning" && !strings.Contains(r.Body, "max_completion_tokens"):
			refuse(http.StatusBadRequest, "use max_completion_tokens")
		case model == "reasoning":
			sendEvents(w, chatToken("Hi"), chatFinish+chatUsage+chatDone)
		case model == "uncounted":
			sendEvents(w, chatToken("Hi"), chatFinish+chatDone)
		}
	})
	folder := t.TempDir()
	file := filepath.Join(folder, "tradewind.yaml")
	rig.WriteFile(t, filepath.Join(folder, "ca.pem"), authority.PEM)
	rig.WriteFile(t, file, fmt.Sprintf(`
egress: {proxy: {env: PROXY}, ca_file: ca.pem}
backends:
  sound: {url: "https://sound.invalid:%[1]s/v1", api_key: {env: KEY_a}}
  unresolved: {url: "https://sound.invalid:%[1]s/v1", egress: {proxy: none}}
  no-password: {url: "https://sound.invalid:%[1]s/v1", egress: {proxy: %[2]q}}
  untrusted: {url: "https://127.0.0.1:%[1]s/v1"}
  not-tls: {url: "https://%[3]s/v1"}
  stopped: {url: "http://%[4]s/v1"}
  wrong-key: {url: "http://%[3]s/v1", api_key: {env: KEY_b}}
  poor: {url: %[5]q, api_key: {env: KEY_b}}
  odd: {url: %[6]q, api_key: {env: KEY_b}}
models:
  m: {strategy: ordered, targets: [{backend: sound, model: org/model-1}, {backend: sound, model: model-1}, {backend: wrong-key}]}
  mock: {targets: [{backend: poor}]}
  embed: {targets: [{backend: sound}]}
  "*": {targets: [{backend: sound}]}
  absent: &odd {targets: [{backend: odd}]}
  strict: *odd
  reasoning: *odd
  uncounted: *odd
  empty: *odd`, front.Port, strings.Replace(proxy.URL, "gateway:secret-proxy@", "", 1), sound.Address, testbed.FreeAddr(t), poor.URL, odd.URL))
	env := append(keysOf("a", "b"), "PROXY="+proxy.URL, rig.StartDNS(t).Env)
	doctor := func(exit int, args ...string) string {
		t.Helper()
		command := rig.Command(t, env, append([]string{"doctor", "-c", file}, args...)...)
		if code, out := command.Wait(), command.Output.String(); code != exit || strings.Contains(out, "secret-") {
			t.Fatalf("doctor %v exited with %d, or printed a key", args, code)
		}
		return command.Output.String()
	}
	expectFindings := func(report string, want map[string]string) {
		t.Helper()
		for backend, findings := range want {
			var got []string
			for _, f := range gjson.Get(report, `backends.#(backend=="`+backend+`").findings`).Array() {
				got = append(got, strings.TrimSpace(fmt.Sprint(f.Get("model"), " ", f.Get("check"), " ", f.Get("result"))))
			}
			if strings.Join(got, ", ") != findings {
				t.Errorf("%s has the findings %q, want %s", backend, got, findings)
			}
		}
	}

	expectFindings(doctor(1, "--json"), map[string]string{
		"unresolved": "dns failed", "no-password": "proxy failed", "untrusted": "tls failed", "not-tls": "tls failed",
		"stopped": "connect failed", "wrong-key": "connect ok, key failed", "poor": "connect ok, key unknown, mock model ok, mock usage unknown",
	})
	text := doctor(1)
	for _, want := range []string{`Did you mean "org/model-1"?`, "egress.ca_file", "It wants a user and password", "--yes allows 9 paid requests"} {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("want %q in:\n%s", want, text)
		}
	}
	if spent := len(sound.Seen()) + len(poor.Seen()) + len(odd.Seen()); spent > 0 {
		t.Fatalf("with no terminal and no --yes, %d requests were paid for", spent)
	}

	expectFindings(doctor(1, "--json", "--yes"), map[string]string{
		// The rig's certificates last a day.
		"sound": "proxy ok, tls warning, key ok, embed model ok, model-1 model ok, model-1 usage ok, org/model-1 model ok, org/model-1 usage ok",
		"poor":  "connect ok, key failed, mock model ok",
		"odd": "connect ok, key ok, absent model failed, empty model failed, reasoning model ok, reasoning usage ok, " +
			"strict model unknown, strict usage warning, uncounted model ok, uncounted usage warning",
	})
	if paid := len(sound.Seen()); paid != 3 {
		t.Errorf("three models took %d requests", paid)
	}
	text += doctor(1, "--yes", "odd", "poor") + doctor(0, "--yes", "sound")
	if wide := regexp.MustCompile(`.{81,}`).FindString(text); wide != "" {
		t.Errorf("a line is over 80 columns: %s", wide)
	}
	t.Log(text)
	if out := doctor(1, "suond"); !strings.Contains(out, `no backend "suond"`) {
		t.Errorf("for an unknown backend, doctor printed %q", out)
	}
}
