package cli

import (
	"os"
	"strings"
	"testing"
)

const exampleJWT = " --hostname llm.example.com --jwt-issuer https://login.example.com --jwt-audience llm" +
	" --jwt-keys https://login.example.com/jwks.json --jwt-claim org"

func TestEdgeExamplesAreWhatIsPrinted(t *testing.T) {
	for plane, gateway := range map[string]string{"envoy-gateway": "ingress/public", "istio": "istio-system/public"} {
		flags := "--control-plane " + plane + " --gateway " + gateway
		withJWT, err := outputOfCommand(newEnvoyConfigCommand(), strings.Fields(flags+exampleJWT)...)
		if example, readErr := os.ReadFile("../../examples/edge/" + plane + ".yaml"); err != nil || string(example) != withJWT {
			t.Errorf("examples/edge/%s.yaml (%v) should hold (%v):\n%s", plane, readErr, err, withJWT)
		}
		withKeys, err := outputOfCommand(newEnvoyConfigCommand(), strings.Fields(flags+" --tenant-header X-Customer")...)
		if err != nil || strings.Contains(withKeys, "claim") || !strings.Contains(withKeys, `{remove: ["x-customer"]}`) {
			t.Errorf("without tokens, %s must drop the tenant header (%v):\n%s", plane, err, withKeys)
		}
	}
}

func TestEdgeRouteMistakes(t *testing.T) {
	const istio = "--control-plane istio --gateway a/b"
	for flags, want := range map[string]string{
		"--control-plane nginx --gateway a/b":     "not one of envoy-gateway, istio",
		"--control-plane istio":                   "missing [gateway]",
		"--control-plane istio --gateway public":  "not NAMESPACE/NAME",
		"--hostname a.example":                    "--hostname needs --control-plane",
		istio + " --xds xds:18000":                "--xds is for a bootstrap",
		istio + " --service a/b:70000":            "not NAMESPACE/NAME:PORT",
		istio + " --hostname https://a.example":   "the host name",
		istio + " --tenant-header a:b":            "the tenant header",
		istio + " --jwt-claim org":                "missing [jwt-audience jwt-issuer jwt-keys]",
		istio + exampleJWT + " --jwt-audience=":   "must not be empty",
		istio + exampleJWT + " --jwt-keys a.json": "not at a URL",
		istio + exampleJWT + " --jwt-claim a[0]":  "the JWT claim",
	} {
		if out, err := outputOfCommand(newEnvoyConfigCommand(), strings.Fields(flags)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %q, %v; want an error with %q", flags, out, err, want)
		}
	}
}
