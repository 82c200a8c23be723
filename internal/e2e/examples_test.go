package e2e

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v4"

	"tradewind/envoy"
	"tradewind/internal/rig"
)

const examples = "../../examples"

func readExample(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(examples, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// kubernetesExample has each manifest of examples/kubernetes as JSON, with the namespace first.
func kubernetesExample(t *testing.T) (manifests []gjson.Result) {
	t.Helper()
	files, _ := fs.Glob(os.DirFS(examples), "kubernetes/*.yaml")
	for _, file := range files {
		for document := range strings.SplitSeq(readExample(t, file), "\n---\n") {
			var fields map[string]any
			notYAML := yaml.Unmarshal([]byte(document), &fields)
			text, notJSON := json.Marshal(fields)
			if err := cmp.Or(notYAML, notJSON); err != nil {
				t.Fatalf("%s: %v", file, err)
			}
			if manifest := gjson.ParseBytes(text); manifest.Get("kind").Str == "Namespace" {
				manifests = append([]gjson.Result{manifest}, manifests...)
			} else {
				manifests = append(manifests, manifest)
			}
		}
	}
	return manifests
}

// examplesNamed has every example file of that name, those in ConfigMaps too, by path.
func examplesNamed(t *testing.T, name string) map[string]string {
	t.Helper()
	found := map[string]string{}
	err := fs.WalkDir(os.DirFS(examples), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == name {
			found[path] = readExample(t, path)
		}
		return err
	})
	for _, manifest := range kubernetesExample(t) {
		if text := manifest.Get("data").Map()[name]; text.Exists() {
			found["kubernetes/"+name] = text.Str
		}
	}
	if err != nil || len(found) < 3 {
		t.Fatalf("found only %d of %s: %v", len(found), name, err)
	}
	return found
}

func TestExampleConfigsPassCheck(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS(examples)); err != nil {
		t.Fatal(err)
	}
	for path, text := range examplesNamed(t, "tradewind.yaml") {
		var env []string
		for _, variable := range regexp.MustCompile(`env: (\w+)`).FindAllStringSubmatch(text, -1) {
			env = append(env, variable[1]+"=key-"+variable[1])
		}
		env = append(env, "HTTPS_PROXY=http://me:password@proxy.corp:3128", "TRADEWIND_REDIS=redis://:password@redis:6379")
		for _, key := range regexp.MustCompile(`/etc/tradewind-keys/([\w-]+)`).FindAllStringSubmatch(text, -1) {
			rig.WriteFile(t, filepath.Join(folder, key[1]), "key-"+key[1])
		}
		rig.WriteFile(t, filepath.Join(folder, path), strings.ReplaceAll(text, "/etc/tradewind-keys", folder))
		printed(t, env, "check", "-c", filepath.Join(folder, path))
	}
}

func TestEnvoyAcceptsTheExamples(t *testing.T) {
	t.Parallel()
	binary, err := envoy.Find(t.Context(), false, os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	folder, bootstraps := edgeFiles(t, rig.NewAuthority(t)), examplesNamed(t, "envoy.yaml")
	for path, text := range bootstraps {
		validate := exec.CommandContext(t.Context(), binary, "--mode", "validate", "--config-yaml", strings.ReplaceAll(text, "/etc/envoy", folder))
		if output, err := validate.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", path, err, output)
		}
	}
	if want := printed(t, nil, "envoy-config", "--xds", "xds:18000", "--max-heap", "1GiB"); bootstraps["kubernetes/envoy.yaml"] != want {
		t.Errorf("examples/kubernetes/config.yaml should hold:\n%s", want)
	}
	for line := range strings.Lines(printed(t, nil, "envoy-config", "--edge")) {
		if line[0] != '#' && !strings.Contains(bootstraps["edge/envoy.yaml"], line) {
			t.Errorf("examples/edge/envoy.yaml lacks %s", line)
		}
	}
}

func TestExampleContainersUseRealFlags(t *testing.T) {
	t.Parallel()
	commands := 0
	for _, manifest := range kubernetesExample(t) {
		for _, container := range manifest.Get("spec.template.spec.[initContainers,containers].@flatten").Array() {
			if strings.Contains(container.Get("image").Str, "/tradewind:") {
				var args []string
				for _, arg := range container.Get("args").Array() {
					args = append(args, arg.Str)
				}
				printed(t, nil, append(args, "--help")...)
				commands++
			}
		}
	}
	if commands != 2 {
		t.Errorf("found %d containers of ours, want xds and extproc", commands)
	}
}
