package llm

// ModelList is the reply to GET /v1/models.
func ModelList(dialect Dialect, names []string) []byte {
	data := make([]any, len(names))
	for i, name := range names {
		data[i] = modelFields(dialect, name)
	}
	if dialect == OpenAI {
		return marshal(map[string]any{"object": "list", "data": data})
	}
	page := map[string]any{"data": data, "has_more": false, "first_id": nil, "last_id": nil}
	if len(names) > 0 {
		page["first_id"], page["last_id"] = names[0], names[len(names)-1]
	}
	return marshal(page)
}

// ModelEntry is the reply to GET /v1/models/{name}.
func ModelEntry(dialect Dialect, name string) []byte { return marshal(modelFields(dialect, name)) }

// modelFields gives the epoch as the release date, which is how both APIs say that it is unknown.
func modelFields(dialect Dialect, name string) map[string]any {
	if dialect == OpenAI {
		return map[string]any{"id": name, "object": "model", "created": 0, "owned_by": "tradewind"}
	}
	return map[string]any{"id": name, "type": "model", "display_name": name, "created_at": "1970-01-01T00:00:00Z"}
}
