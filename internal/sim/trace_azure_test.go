package sim

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestAzureIsReadAsSpreadsheetsSaveIt(t *testing.T) {
	want := []Request{{Prompt: 374, Output: 44}, {At: 1500 * time.Millisecond, Prompt: 1313, Output: 8}}
	for name, text := range map[string]string{
		"title and semicolons": "Usage;;\n;;\nTIMESTAMP;ContextTokens;GeneratedTokens\n2023-11-16 18:15:46,5;374;44\n;;\n2023-11-16 18:15:48;1313;8",
		"other columns":        "generated_tokens\tid\tTimestamp\tContext Tokens\n44\tx\t2023-11-16T18:15:46.5Z\t374\n8\ty\t2023-11-16T19:15:48+01:00\t1313",
		"quotes and floats":    `"TIMESTAMP","ContextTokens","GeneratedTokens"` + "\n\"2023-11-16 18:15:46.5\",\"3.74E+02\",44.0\n2023-11-16 18:15:48, 1313 ,8,",
		"carriage returns":     azureHeader + "\r2023-11-16 18:15:46.5,374,44\r\r\n2023-11-16 18:15:48,1313,8\r",
		"two files joined":     azureHeader + "\n2023-11-16 18:15:46.5,374,44\n# the next day\n" + azureHeader + "\n2023-11-16 18:15:48,1313,8",
	} {
		if got, err := ReadAzure(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestAzureGuessesNothing(t *testing.T) {
	for row, want := range map[string]string{
		"2023-11-16 18:15:46,1.000,1": `ContextTokens "1.000"`,
		"2023-11-16 18:15:46,1,313,1": "it has 4 fields",
		"2023-11-16 18:15:46,NaN,1":   `ContextTokens "NaN"`,
		"2023-11-16 18:15:46,1e30,1":  "a count of tokens",
		"01/02/2023 18:15:46,1,1":     "TIMESTAMP",
		"9999-11-16 18:15:46,1,1":     "TIMESTAMP",
	} {
		if _, err := ReadAzure(strings.NewReader(azureHeader + "\n" + row)); err == nil || !strings.Contains(err.Error(), "line 2: "+want) {
			t.Errorf("%q: got %v, want %q", row, err, want)
		}
	}
}
