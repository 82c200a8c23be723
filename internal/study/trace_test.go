package study

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestLogsTimeIsReadInItsUsualForms(t *testing.T) {
	const line = `{"version":1,"time":%q,"model":"m","outcome":"success"}`
	want := time.Date(2027, 1, 2, 10, 0, 0, 250e6, time.UTC)
	for _, written := range []string{"2027-01-02T10:00:00.25Z", "2027-01-02 10:00:00.25Z", "2027-01-02T11:00:00.25+0100"} {
		if entry, err := decodeEntry(fmt.Appendf(nil, line, written)); err != nil || !entry.Time.Equal(want) {
			t.Errorf("%s: got %v, %v", written, entry.Time, err)
		}
	}
	for written, problem := range map[string]string{"": "it needs version, time", "noon": `the time "noon" is not like`} {
		if _, err := decodeEntry(fmt.Appendf(nil, line, written)); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("%q: got %v", written, err)
		}
	}
}
