package config

import (
	"encoding/json"
	"fmt"

	"github.com/invopop/jsonschema"
)

// Schema is the file format as JSON Schema, for editors. It describes the canonical spellings; Parse
// accepts more of them, and checks much that a schema cannot.
func Schema() ([]byte, error) {
	schema := configKind.schema
	schema.Version = jsonschema.Version
	schema.Title = "tradewind.yaml"
	schema.PatternProperties = map[string]*jsonschema.Schema{"^x-": {Description: "Ignored; a place for YAML anchors."}}
	text, err := json.MarshalIndent(&schema, "", "  ")
	if err != nil {
		return nil, fmt.Errorf("encode the config schema: %w", err)
	}
	return append(text, '\n'), nil
}

func ofType(name string) jsonschema.Schema { return jsonschema.Schema{Type: name} }

func anyOf(choices ...jsonschema.Schema) jsonschema.Schema {
	var schema jsonschema.Schema
	for _, choice := range choices {
		schema.AnyOf = append(schema.AnyOf, &choice)
	}
	return schema
}

func between(typeName string, low, high float64) jsonschema.Schema {
	return jsonschema.Schema{Type: typeName, Minimum: json.Number(plainNumber(low)), Maximum: json.Number(plainNumber(high))}
}
