package fleet

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	maxPrograms = 256
	// maxOutput is how much of the end of a program's output is read.
	maxOutput = 1 << 20
	maxQuote  = 300
	// killDelay is how long an interrupted program has to tidy up.
	killDelay = 5 * time.Second
)

// programs runs the operator's commands.
type programs struct {
	// scratch is a folder that can be written, which the system's temporary one may not be.
	scratch string
	slots   chan struct{}
}

// run returns when the program exits, whatever it has left running. Its output goes to files, because a server
// that inherited a pipe would hold this call up, or die of the pipe being closed.
func (p programs) run(ctx context.Context, folder string, argv, env []string) (string, error) {
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return "", ctx.Err()
	}
	stdout, err := p.unnamedFile()
	if err != nil {
		return "", err
	}
	defer stdout.Close()
	stderr, err := p.unnamedFile()
	if err != nil {
		return "", err
	}
	defer stderr.Close()

	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = folder, stdout, stderr
	cmd.Env = append(cmd.Environ(), env...)
	// In a group of its own, a replica outlives the Ctrl-C that stops the gateway.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel, cmd.WaitDelay = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }, killDelay
	if err := cmd.Run(); err != nil {
		if said, _ := endOf(stderr); lastLine(said) != "" {
			return "", fmt.Errorf("%w: %q", err, lastLine(said))
		}
		return "", err
	}
	return endOf(stdout)
}

func (p programs) unnamedFile() (*os.File, error) {
	if err := os.MkdirAll(p.scratch, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(p.scratch, "output.*")
	if err == nil {
		_ = os.Remove(file.Name()) // At worst a small file stays.
	}
	return file, err
}

func endOf(file *os.File) (string, error) {
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	text, err := io.ReadAll(io.NewSectionReader(file, max(info.Size()-maxOutput, 0), maxOutput))
	return string(text), err
}

func lastLine(output string) string {
	output = strings.TrimSpace(strings.TrimPrefix(output, "\ufeff"))
	line := output[strings.LastIndexAny(output, "\r\n")+1:]
	return strings.ToValidUTF8(line[:min(len(line), maxQuote)], "")
}
