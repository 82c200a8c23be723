package collector

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/tidwall/gjson"

	"tradewind/internal/llm"
)

const adviceOnURL = "The url stands in for the client's /v1, so it usually ends in /v1."

// checkKey judges by the reply to a request for the model list.
func (c *Checkup) checkKey(ctx context.Context, list result) {
	backend, status := c.client.backend, list.describe()
	switch {
	case list.status/100 == 3:
		c.note("url", "", Failed, "the backend redirects ("+status+"), which the gateway does not follow", "Write the url that it leads to.")
	case list.status == http.StatusForbidden:
		c.note("key", "", Warned, "the model list is forbidden (status 403)", "A restricted key may still call models.")
	case list.status/100 != 2 && llm.Classify(list.status, list.body).Class == llm.Misconfigured:
		c.noteKeyRefused(status)
	case list.status >= http.StatusInternalServerError && backend.Probe.Health:
		c.note("url", "", Failed, "the model list gives "+status, "The health probe asks for it too, and takes the backend to be down.")
	case len(listedModels(list)) == 0:
		c.note("url", "", Unknown, "there is no model list ("+status+"); some providers have none", adviceOnURL)
	case backend.APIKey == "":
		c.note("key", "", Passed, "none is set, and the model list needs none", "")
	case c.listsWithoutKey(ctx):
		c.note("key", "", Unknown, "the model list is open to anyone, so it proves nothing", "")
	default:
		c.note("key", "", Passed, "accepted", "")
	}
}

func (c *Checkup) listsWithoutKey(ctx context.Context) bool {
	header := c.client.headers()
	header.Del(c.client.backend.KeyHeader)
	return c.client.send(ctx, c.client.apiURL("/models"), header, nil, 0).status/100 == 2
}

func (c *Checkup) noteKeyRefused(status string) {
	if backend := c.client.backend; backend.APIKey == "" {
		c.note("key", "", Failed, "the backend wants one ("+status+")", "Add api_key: {env: NAME}.")
	} else {
		c.note("key", "", Failed, "refused ("+status+")",
			"Check that api_key is this provider's and still valid, and that it belongs in the "+backend.KeyHeader+" header (api_key.header).")
	}
}

func listedModels(list result) (names []string) {
	if list.status/100 != 2 {
		return nil
	}
	// Together's list is a bare array.
	for _, id := range slices.Concat(gjson.GetBytes(list.body, "data.#.id").Array(), gjson.GetBytes(list.body, "#.id").Array()) {
		// Gemini and Ollama take a name with or without these.
		names = append(names, id.Str, strings.TrimSuffix(strings.TrimPrefix(id.Str, "models/"), ":latest"))
	}
	return names
}

// checkModelNames only warns, because lists leave out aliases, Azure's deployments and their own later pages.
func (c *Checkup) checkModelNames(list result) {
	listed := listedModels(list)
	for _, model := range c.models {
		switch {
		case len(listed) == 0:
			c.note("model", model, Unknown, "no list to look it up in", "")
		case slices.Contains(listed, model):
			c.note("model", model, Passed, "listed", "")
		default:
			c.note("model", model, Warned, "not in the backend's list", c.adviceOnName(model, listed))
		}
		if len(c.callableModels()) > 0 && c.requestFor(model).endpoint.Streams() {
			c.note("usage", model, Unknown, "takes a paid request", "")
		}
	}
}

func (c *Checkup) adviceOnName(model string, listed []string) string {
	const advice = "The target's model must be the backend's own name for it."
	meant, least := "", len(model)/3+1
	for _, name := range listed {
		key := string(c.client.backend.APIKey)
		if len(name) > len(model)+64 || key != "" && strings.Contains(name, key) {
			continue
		}
		// Providers put their own prefixes before one model's name.
		if distance := levenshtein.ComputeDistance(bareName(model), bareName(name)); distance < least {
			meant, least = name, distance
		}
	}
	if meant == "" {
		return advice
	}
	return fmt.Sprintf("%s Did you mean %q?", advice, meant)
}

func bareName(model string) string {
	return strings.ToLower(model[strings.LastIndexByte(model, '/')+1:])
}
