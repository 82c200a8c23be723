package cli

import (
	"context"
	"io"
	"strings"
	"testing"
)

func TestDoctorSpendsOnlyAfterAYes(t *testing.T) {
	for typed, want := range map[string]bool{"y\n": true, " YES \r\n": true, "\n": false, "": false, "n\n": false, "yesterday\n": false} {
		var question strings.Builder
		if agreesToSpend(t.Context(), strings.NewReader(typed), &question, 3) != want || !strings.Contains(question.String(), "3 paid requests") {
			t.Errorf("%q answered to %q should count as %t", typed, question.String(), want)
		}
	}
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	silent, writer := io.Pipe()
	defer writer.Close()
	if agreesToSpend(interrupted, silent, io.Discard, 3) {
		t.Error("Ctrl-C counted as a yes")
	}
}
