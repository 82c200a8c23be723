package e2e

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"tradewind/internal/rig"
)

// openAPI is docs/openapi.yaml, as JSON.
type openAPI struct {
	gjson.Result
	compiler *validator.Compiler
}

func readOpenAPI(t *testing.T) openAPI {
	t.Helper()
	check := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile("../../docs/openapi.yaml")
	check(err)
	var document any
	check(yaml.Unmarshal(text, &document))
	text, err = json.Marshal(document)
	check(err)
	document, err = validator.UnmarshalJSON(bytes.NewReader(text))
	check(err)
	api := openAPI{gjson.ParseBytes(text), validator.NewCompiler()}
	api.compiler.AssertFormat()
	check(api.compiler.AddResource("openapi.json", document))
	return api
}

// expectFit takes the request body or the response that describes body.
func (api openAPI) expectFit(t *testing.T, described gjson.Result, body string) {
	t.Helper()
	schema, err := api.compiler.Compile("openapi.json" + described.Get("content.application/json.schema.$ref").Str)
	if err != nil || !described.Exists() {
		t.Fatalf("no schema in %q for %s: %v", described.Raw, body, err)
	}
	value, err := validator.UnmarshalJSON(strings.NewReader(body))
	if err == nil {
		err = schema.Validate(value)
	}
	if err != nil {
		t.Errorf("%v\nin %s", err, body)
	}
}

// everyAdminCall gives a method, a path and any body for each, in an order that works on a config with the names of
// startWithEverything. A ! marks a call that is refused. spare is an address that a replica could have.
func everyAdminCall(spare string) []string {
	return []string{
		`get /v1/endpoints`, `get /v1/canary`, `get /v1/why?id=none`, `get /v1/explain?model=m`, `get /v1/cost?by=`,
		`post /v1/weight {"backend":"sound","model":"m","weight":2}`,
		`post /v1/disable {"backend":"broke","for":"1h"}`, `post /v1/drain {"backend":"spare","rate":0.5}`,
		`post /v1/canary/start {"model":"m","strategy":"argmin"}`, `get /v1/canary?model=m`, `post /v1/canary/abort {}`,
		`post /v1/endpoints/register {"deployment":"oss","pool":"rack","address":"` + spare + `"}`, `get /v1/endpoints`,
		`get /v1/status`, `get /v1/events?limit=50&after=0&since=1h`, `get /v1/explain?model=m&tenant=acme&input_tokens=5`, `get /v1/why?id=retried`,
		`get /v1/cost?by=tenant,model&since=1h`, `get /v1/budgets`, `get /v1/plan`,
		`post /v1/enable {"backend":"broke"}`, `post /v1/endpoints/remove {"address":"` + spare + `"}`,
		`post /v1/plan/forget {"deployment":"oss","pool":"rack"} !`, `post /v1/enable {"backend":"nonesuch"} !`,
	}
}

func TestAnswersFitTheOpenAPIFile(t *testing.T) {
	t.Parallel()
	api, g := readOpenAPI(t), startWithEverything(t)
	awaitReports(t, g.Admin)
	awaitLinks(t, g.Admin, 1)
	rig.Eventually(t, "the deployment is placed", func() bool { return strings.Contains(rig.Fetch("http://"+g.Admin+"/v1/plan"), `"ready": 1`) })
	expectScreen(t, g.CLI("status"), "Deployment oss: 1 of 3 replicas ready", "rack paris")

	client, spare := rig.NewClient(t, "http://"+g.Admin), rig.StartScripted(t, nil).Address
	// The demo's own tests run it.
	called := map[string]bool{"get /v1/demo": true, "post /v1/demo": true}
	for _, line := range everyAdminCall(spare) {
		words := append(strings.Fields(line), "", "")
		path, query, _ := strings.Cut(words[1], "?")
		described := api.Get("paths." + path + "." + words[0])
		called[words[0]+" "+path] = true
		for pair := range strings.SplitSeq(query, "&") {
			if name, _, _ := strings.Cut(pair, "="); name != "" && !described.Get(`parameters.#(name=="`+name+`")`).Exists() {
				t.Errorf("%s: %s is not described", line, name)
			}
		}
		if words[2] != "" {
			api.expectFit(t, described.Get("requestBody"), words[2])
		}
		reply := client.Do(strings.ToUpper(words[0]), words[1], words[2], "Content-Type", "application/json")
		switch refused := reply.Status != http.StatusOK; {
		case refused != (words[3] == "!"):
			t.Errorf("%s: %v", line, reply)
		case refused:
			api.expectFit(t, api.Get("components.responses.Refusal"), reply.Body)
		default:
			api.expectFit(t, described.Get("responses.200"), reply.Body)
		}
	}
	for path, methods := range api.Get("paths").Map() {
		for method := range methods.Map() {
			if strings.HasPrefix(path, "/v1/") && !called[method+" "+path] {
				t.Errorf("this test does not call %s %s", method, path)
			}
		}
	}
}
