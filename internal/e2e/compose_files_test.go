package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/compose-spec/compose-go/v2/loader"
	"github.com/compose-spec/compose-go/v2/types"

	"tradewind/internal/rig"
)

const (
	composeFile     = "../../docker-compose.yaml"
	composeExamples = "../../examples/compose"
)

// loadComposeFile reads it as in a fresh clone, with no variable set.
func loadComposeFile(t *testing.T) *types.Project {
	t.Helper()
	file, err := filepath.Abs(composeFile)
	if err != nil {
		t.Fatal(err)
	}
	project, err := loader.LoadWithContext(t.Context(), types.ConfigDetails{
		WorkingDir: filepath.Dir(file), ConfigFiles: types.ToConfigFiles([]string{file}), Environment: types.Mapping{},
	})
	if err != nil {
		t.Fatal(err)
	}
	return project
}

func TestComposeFileIsCheckedAndKeptLocal(t *testing.T) {
	t.Parallel()
	project := loadComposeFile(t)
	var published []string
	for name, service := range project.Services {
		if check := service.HealthCheck; check == nil || check.Disable || len(check.Test) < 2 {
			t.Errorf("%s has no health check", name)
		}
		for _, port := range service.Ports {
			published = append(published, name)
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes port %s on %q", name, port.Published, port.HostIP)
			}
		}
		for network := range service.Networks {
			if len(service.Ports) == 0 && !project.Networks[network].Internal {
				t.Errorf("%s publishes nothing, yet is on the open network %s", name, network)
			}
		}
		for _, volume := range service.Volumes {
			if volume.Type == types.VolumeTypeVolume && name == "xds" {
				continue // Its state_dir.
			}
			if info, err := os.Stat(volume.Source); err != nil || !info.IsDir() || !volume.ReadOnly {
				t.Errorf("%s mounts %s, which must be a read-only folder (error %v)", name, volume.Source, err)
			}
		}
	}
	if slices.Sort(published); !slices.Equal(published, []string{"envoy", "prometheus", "xds"}) {
		t.Errorf("ports are published by %v", published)
	}
}

func TestComposeConfigPassesCheck(t *testing.T) {
	t.Parallel()
	var env []string
	for name, value := range loadComposeFile(t).Services["xds"].Environment {
		env = append(env, name+"="+*value)
	}
	if code := rig.Command(t, env, "check", "-c", composeExamples+"/config/tradewind.yaml").Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}

func TestComposeBootstrapIsCurrent(t *testing.T) {
	t.Parallel()
	committed, err := os.ReadFile(composeExamples + "/envoy/envoy.yaml")
	if err != nil {
		t.Fatal(err)
	}
	command := rig.Command(t, nil, "envoy-config", "--xds", "xds:18000", "--admin", "127.0.0.1:9901")
	if command.Wait() != 0 || command.Output.String() != string(committed) {
		t.Error("it is out of date; run: go run . envoy-config --xds xds:18000 --admin 127.0.0.1:9901 >examples/compose/envoy/envoy.yaml")
	}
}
