package cli

import (
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tradewind/internal/config"
)

const tunedConfig = `
backends: {cheap: {url: "http://cheap/v1"}, dear: {url: "https://dear/v1"}}
models:
  m:
    slo: {first_token: 2s}
    targets: [{backend: cheap, price: {input: 1, output: 2}}, {backend: dear, price: {input: 10, output: 20}}]
`

func TestTunePrintsLinesThatGiveItsResult(t *testing.T) {
	for _, strategy := range []string{"adaptive", "score", "argmin", "utility"} {
		t.Run(strategy, func(t *testing.T) {
			enterFolderWithConfig(t, tunedConfig+"    tuning: {reliability: 0.3}\n")
			writeFile(t, "backends.yaml", "backends: {cheap: {slots: 32}}")
			inputs := []string{"--backends", "backends.yaml", "--length", "2m", "--strategy", strategy}
			tune := func(more ...string) string {
				out, err := outputOfCommand(newTuneCommand(), append(more, append(inputs, "--seeds", "1")...)...)
				if err != nil {
					t.Fatal(err)
				}
				return out
			}
			text, sweep := tune(), tune("--json")
			least := gjson.Get(sweep, "best.cost_per_1000").Float()
			for _, point := range gjson.Get(sweep, "curve").Array() {
				if point.Get("holds_slo").Bool() && point.Get("cost_per_1000").Float() < least {
					t.Errorf("the best costs %v, more than %s", least, point)
				}
			}

			writeFile(t, "tradewind.yaml", tunedConfig+text[strings.LastIndex(text, "\n\n"):])
			if _, err := outputOfCommand(newCheckCommand()); err != nil {
				t.Fatalf("check refuses the pasted lines: %v", err)
			}
			if cfg, _ := config.Load("tradewind.yaml"); string(cfg.Models["m"].Strategy) != strategy || cfg.Models["m"].Tuning.Reliability != 0.3 {
				t.Errorf("the pasted lines give %+v", cfg.Models["m"])
			}
			pasted := simulate(t, append(inputs, "--json")...)
			expectField(t, pasted, "strategies.0.cost_per_1000", least, 0)
			expectField(t, pasted, "strategies.0.within_slo", 1, 0.05)
		})
	}
}

func TestTuneSaysWhenNothingHoldsTheSLO(t *testing.T) {
	enterFolderWithConfig(t, strings.Replace(tunedConfig, "2s", "100ms", 1))
	out, err := outputOfCommand(newTuneCommand(), "--length", "30s")
	if err == nil || !strings.Contains(err.Error(), "no value of allowed_misses holds the SLO") {
		t.Errorf("got %v", err)
	}
	if !strings.Contains(out, "missed") || strings.Contains(out, "tuning:") {
		t.Errorf("want the curve and no lines to paste, got:\n%s", out)
	}
}

func TestTuneRefusesWhatItCannotTune(t *testing.T) {
	for text, want := range map[string]string{
		validConfigText:                       "has one target",
		tunedConfig + "    strategy: ordered": "strategy ordered has nothing to tune",
		strings.Replace(tunedConfig, ", price: {input: 1, output: 2}", "", 1) + "    strategy: ordered": "has no price on cheap",
	} {
		enterFolderWithConfig(t, text)
		if _, err := outputOfCommand(newTuneCommand()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
