package gateway_test

import (
	"encoding/json"
	"flag"
	"maps"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/invopop/jsonschema"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"tradewind/internal/admin"
	"tradewind/internal/demo"
	"tradewind/internal/gateway"
)

const (
	openAPIFile = "../../docs/openapi.yaml"
	// What comes before schemasMark is written by hand.
	schemasMark = "\n  schemas:\n"
	schemasPath = "#/components/schemas/"
)

var update = flag.Bool("update", false, "rewrite the schemas in docs/openapi.yaml")

func must[T any](got T, err error) T {
	if err != nil {
		panic(err)
	}
	return got
}

func allCalls(t *testing.T) []admin.Call {
	return append(gateway.CallsOfXDS(t), admin.Get[demo.Switches](admin.DemoCall, nil), admin.Post[demo.Switch, demo.Switches](admin.DemoCall, nil))
}

// schemaName starts with the package's, since several have a Report or a Status.
func schemaName(kind reflect.Type) string {
	if kind.Kind() != reflect.Struct || kind.Name() == "" {
		return ""
	}
	pkg := path.Base(kind.PkgPath())
	return strings.ToUpper(pkg[:1]) + pkg[1:] + strings.ToUpper(kind.Name()[:1]) + kind.Name()[1:]
}

func TestOpenAPIHasEveryCallAndNoOther(t *testing.T) {
	var document any
	if err := yaml.Unmarshal(must(os.ReadFile(openAPIFile)), &document); err != nil {
		t.Fatal(err)
	}
	const schema = ".content.application/json.schema.$ref"
	described, served := map[string][2]string{}, map[string][2]string{}
	for route, methods := range gjson.GetBytes(must(json.Marshal(document)), "paths").Map() {
		for method, call := range methods.Map() {
			if strings.HasPrefix(route, "/v1/") && call.Get("summary").Exists() {
				described[strings.ToUpper(method)+" "+route] = [2]string{call.Get("requestBody" + schema).Str, call.Get("responses.200" + schema).Str}
			}
		}
	}
	for _, call := range allCalls(t) {
		refs := [2]string{"", schemasPath + schemaName(call.Out)}
		if call.In != nil {
			refs[0] = schemasPath + schemaName(call.In)
		}
		served[call.String()] = refs
	}
	if diff := cmp.Diff(served, described); diff != "" {
		t.Errorf("the paths in %s differ from the calls, with their bodies and answers (-served +described):\n%s", openAPIFile, diff)
	}
}

func TestOpenAPISchemasAreThoseOfTheTypes(t *testing.T) {
	reflector, schemas := jsonschema.Reflector{Namer: schemaName, AllowAdditionalProperties: true}, jsonschema.Definitions{}
	calls := allCalls(t)
	maps.Copy(schemas, reflector.Reflect(admin.Refusal{}).Definitions)
	for _, call := range calls {
		maps.Copy(schemas, reflector.ReflectFromType(call.Out).Definitions)
	}
	for _, call := range calls {
		if call.In != nil && schemas[schemaName(call.In)] == nil {
			maps.Copy(schemas, reflector.ReflectFromType(call.In).Definitions)
			// An order is refused for a field that is unknown, and has defaults for all but its names.
			order := schemas[schemaName(call.In)]
			order.AdditionalProperties = jsonschema.FalseSchema
			order.Required = slices.DeleteFunc(order.Required, func(name string) bool { return order.Properties.Value(name).Type != "string" })
		}
	}

	before := string(must(os.ReadFile(openAPIFile)))
	text, _, _ := strings.Cut(before, schemasMark)
	text += schemasMark
	for _, name := range slices.Sorted(maps.Keys(schemas)) {
		text += asYAML(name, schemas[name])
	}
	if *update {
		if err := os.WriteFile(openAPIFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(text, before); diff != "" {
		t.Errorf("%s is out of date; if the change is meant, run: go test ./internal/gateway -update\n%s", openAPIFile, diff)
	}
}

// asYAML gives each property of an object one line, of JSON.
func asYAML(name string, object *jsonschema.Schema) string {
	text := "    " + name + ":\n"
	for key, value := range gjson.ParseBytes(must(json.Marshal(object))).ForEach {
		if key.Str != "properties" {
			text += "      " + key.Str + ": " + value.Raw + "\n"
			continue
		}
		text += "      properties:\n"
		for property, schema := range value.ForEach {
			text += "        " + property.Raw + ": " + schema.Raw + "\n"
		}
	}
	return strings.ReplaceAll(text, "#/$defs/", schemasPath)
}
