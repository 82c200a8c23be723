package cli

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"tradewind/internal/config"
)

func TestHealthIsSilentOnlyFor200(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	server := httptest.NewServer(mux)
	defer server.Close()
	for _, url := range []string{server.URL + "/healthz", strings.TrimPrefix(server.URL, "http://") + "/healthz"} {
		if out, err := outputOfTradewind("health", url); out != "" || err != nil {
			t.Errorf("%s gives %q, %v", url, out, err)
		}
	}
	if _, err := outputOfTradewind("health", server.URL+"/other"); err == nil || err.Error() != server.URL+"/other answered 404 Not Found" {
		t.Errorf("got %v", err)
	}
}

func TestImportPricesPrintsOnlyAListAndNamesWhatIsLeftOut(t *testing.T) {
	enterFolderWithConfig(t, "backends: {one: {url: 'http://one/v1'}}\nmodels: {m: {targets: [{backend: one}]}, rare: {targets: [{backend: one}]}}")
	if err := os.WriteFile("api.json", []byte(`{"one": {"models": {"m": {"cost": {"input": 0.15, "output": 1}}}}}`), 0o600); err != nil {
		t.Fatal(err)
	}
	var notes strings.Builder
	root := newRootCommand()
	root.SetErr(&notes)
	out, err := outputOfCommand(root, "import-prices", "api.json")
	if err != nil {
		t.Fatal(err)
	}
	if list, err := config.ParsePriceList("printed", []byte(out)); err != nil || len(list["one"]) != 1 || *list["one"]["m"].Input != 0.15 {
		t.Errorf("got %v in:\n%s", err, out)
	}
	if !strings.HasPrefix(notes.String(), "left out") || !strings.Contains(notes.String(), `"rare"`) {
		t.Errorf("got the notes %q", notes.String())
	}
}
