package cli

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestMockCommandServesUntilItsContextEnds(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	output, printed := io.Pipe()
	cmd := newMockCommand()
	cmd.SetOut(printed)
	cmd.SetArgs([]string{"--listen", "127.0.0.1:0", "--fault", "quota"})
	ended := make(chan error, 1)
	go func() {
		ended <- cmd.ExecuteContext(ctx)
		printed.Close()
	}()

	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatal(<-ended)
	}
	_, url, _ := strings.Cut(strings.TrimSpace(line), " is at ")
	response, err := http.Post(url+"/chat/completions", "application/json", strings.NewReader("{}"))
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if response.StatusCode != http.StatusTooManyRequests {
		t.Errorf("status is %d, want the fault's 429", response.StatusCode)
	}
	stop()
	if err := <-ended; err != nil {
		t.Errorf("the command ended with %v", err)
	}
}

func TestMockCommandNamesABadFlag(t *testing.T) {
	for flag, value := range map[string]string{"--fault": "hnag", "--tokens": "0", "--slots": "-1", "--listen": "nowhere"} {
		cmd := newMockCommand()
		cmd.SilenceUsage, cmd.SilenceErrors = true, true
		cmd.SetArgs([]string{"--listen=127.0.0.1:0", flag + "=" + value})
		if err := cmd.ExecuteContext(t.Context()); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s=%s gave %v", flag, value, err)
		}
	}
}
