package cli

import (
	"context"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestDoctorSpendsOnlyAfterAYes(t *testing.T) {
	yeses, noes := []string{"y\n", " YES \r\n"}, []string{"\n", "", "n\n", "yesterday\n"}
	for _, typed := range slices.Concat(yeses, noes) {
		want := slices.Contains(yeses, typed)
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
