package e2e

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"tradewind/envoy"
	"tradewind/internal/mock"
	"tradewind/internal/rig"
	"tradewind/internal/testbed"
)

const runIsServing = "Tradewind is serving at "

// runCommand is `tradewind run`.
type runCommand struct {
	*rig.Process
	rig.Client
	envoyPIDFile, tempFolder string
}

// startRun has Envoy started by a script that notes its process id, which no portable call would reveal.
func startRun(t *testing.T, listen, admin string, backend *rig.Backend) runCommand {
	t.Helper()
	binary, err := envoy.Find(t.Context(), false, os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	file, script := filepath.Join(folder, "tradewind.yaml"), filepath.Join(folder, "envoy")
	rig.WriteFile(t, file, fmt.Sprintf("gateway: {listen: %q}\nadmin: {listen: %q}\n%s", listen, admin, inOrder("", backend)))
	// A child forked while the script is open for writing would make it fail to run, with "text file busy".
	syscall.ForkLock.RLock()
	err = os.WriteFile(script, []byte("#!/bin/sh\necho $$ >\"$0.pid\"\nexec \"$REAL_ENVOY\" \"$@\"\n"), 0o700)
	syscall.ForkLock.RUnlock()
	if err != nil {
		t.Fatal(err)
	}
	temp := shortTempDir(t)
	env := []string{"TRADEWIND_ENVOY=" + script, "REAL_ENVOY=" + binary, "TMPDIR=" + temp}
	return runCommand{rig.Command(t, env, "run", "-c", file, "--concurrency", "1"), rig.NewClient(t, "http://"+listen), script + ".pid", temp}
}

// shortTempDir leaves room for a socket's path, which t.TempDir may not.
func shortTempDir(t *testing.T) string {
	t.Helper()
	folder, err := os.MkdirTemp("", "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	return folder
}

func (r runCommand) expectNothingLeft(t *testing.T) {
	t.Helper()
	// There is no file if the command ended before it started Envoy.
	if text, err := os.ReadFile(r.envoyPIDFile); err == nil {
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && syscall.Kill(pid, 0) == nil {
			t.Errorf("Envoy is still running, as process %d", pid)
		}
	}
	if files, err := os.ReadDir(r.tempFolder); err != nil || len(files) > 0 {
		t.Errorf("temporary files are left: %v, %v", files, err)
	}
}

func TestRunServesBesideAnother(t *testing.T) {
	t.Parallel()
	runs, admins := map[string]runCommand{}, map[string]string{}
	for _, name := range []string{"first", "second"} {
		admins[name] = testbed.FreeAddr(t)
		runs[name] = startRun(t, testbed.FreeAddr(t), admins[name], rig.StartMock(t, mock.Options{Name: name}))
	}
	for name, run := range runs {
		run.AwaitOutput(runIsServing + run.URL + "/v1")
		for _, reply := range []rig.Reply{run.Chat("m"), run.Stream("m")} {
			if rig.Expect(t, reply, http.StatusOK, "a"); !strings.Contains(reply.Body, name) {
				t.Errorf("the %s gateway gave %v", name, reply)
			}
		}
		rig.Eventually(t, "both answers are counted", func() bool {
			return rig.Metric(admins[name], "tradewind_attempts_total", `outcome="success"`) == 2
		})
	}

	if code := runs["first"].Stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	rig.Expect(t, runs["second"].Stream("m"), http.StatusOK, "a")
}

func TestRunSaysWhichPortIsTaken(t *testing.T) {
	t.Parallel()
	for _, part := range []string{"gateway", "admin"} {
		t.Run(part, func(t *testing.T) {
			t.Parallel()
			backend := rig.StartMock(t, mock.Options{})
			addresses := map[string]string{"gateway": testbed.FreeAddr(t), "admin": testbed.FreeAddr(t)}
			addresses[part] = backend.Address
			expectTakenPort(t, startRun(t, addresses["gateway"], addresses["admin"], backend), backend.Address)
		})
	}
	// By default, two Envoys would both bind the port and split its traffic.
	t.Run("by another gateway", func(t *testing.T) {
		t.Parallel()
		backend, address := rig.StartMock(t, mock.Options{}), testbed.FreeAddr(t)
		first := startRun(t, address, testbed.FreeAddr(t), backend)
		first.AwaitOutput(runIsServing)
		expectTakenPort(t, startRun(t, address, testbed.FreeAddr(t), backend), address)
		rig.Expect(t, first.Chat("m"), http.StatusOK)
	})
}

func expectTakenPort(t *testing.T, run runCommand, address string) {
	t.Helper()
	code := run.Wait()
	output := strings.TrimSpace(run.Output.String())
	last := strings.ToLower(output[strings.LastIndexByte(output, '\n')+1:])
	if code == 0 || !strings.Contains(last, address) || !strings.Contains(last, "in use") || strings.Contains(output, runIsServing) {
		t.Errorf("want a failure whose last line says that %s is in use, got exit code %d", address, code)
	}
	run.expectNothingLeft(t)
}

func TestRunFinishesAStreamOnSIGTERM(t *testing.T) {
	t.Parallel()
	resume, address := make(chan struct{}), testbed.FreeAddr(t)
	run := startRun(t, address, testbed.FreeAddr(t), rig.StartScripted(t, func(w http.ResponseWriter, _ rig.Request) {
		sendEvents(w, chatToken("before"))
		awaitOrEnd(t, resume)
		sendEvents(w, chatToken("after"), chatEnd)
	}))
	run.AwaitOutput(runIsServing)
	response, err := run.Open(http.MethodPost, rig.ChatPath, rig.ChatBody("m", true))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	expectNext(t, response.Body, chatToken("before"))

	run.Signal(syscall.SIGTERM)
	run.AwaitOutput("waiting for running requests")
	rig.Eventually(t, "new connections are refused", func() bool {
		connection, err := net.Dial("tcp", address)
		if err == nil {
			_ = connection.Close()
		}
		return err != nil
	})
	close(resume)

	if rest, err := io.ReadAll(response.Body); err != nil || string(rest) != chatToken("after")+chatEnd {
		t.Errorf("the stream ended with %q and error %v", rest, err)
	}
	if code := run.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	if _, err := os.Stat(run.envoyPIDFile); err != nil {
		t.Errorf("Envoy's process id was not noted: %v", err)
	}
	run.expectNothingLeft(t)
}

func TestInitWritesWhatCheckAccepts(t *testing.T) {
	t.Parallel()
	for name, key := range map[string]string{"without a key": "", "with a key": "key-provider"} {
		t.Run(name, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "tradewind.yaml")
			for _, command := range []string{"init", "check"} {
				if code := rig.Command(t, []string{"OPENAI_API_KEY=" + key}, command, "-c", file).Wait(); code != 0 {
					t.Fatalf("%s: exit code %d", command, code)
				}
			}
		})
	}
}

func TestDemoEndsByItself(t *testing.T) {
	t.Parallel()
	demo := rig.Command(t, nil, "demo", "--listen", testbed.FreeAddr(t), "--admin", testbed.FreeAddr(t), "--for", "1s")
	if code := demo.Wait(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	if !regexp.MustCompile(`streamed through Envoy:\s+(aurora|borealis|cirrus)\S*( \S+){10}`).MatchString(demo.Output.String()) {
		t.Error("no answer was shown")
	}
}

func TestDemoPrintsACurlLineThatWorks(t *testing.T) {
	t.Parallel()
	demo := rig.Command(t, nil, "demo", "--listen", testbed.FreeAddr(t), "--admin", testbed.FreeAddr(t), "--for", "10m")
	demo.AwaitOutput("Ctrl-C stops")
	line := regexp.MustCompile(`curl (.*\\\n)*.*`).FindString(demo.Output.String())

	// A proxy in the environment would take the request away from loopback.
	output, err := exec.CommandContext(t.Context(), "env", "no_proxy=*", "sh", "-c", line).CombinedOutput()
	if err != nil || !strings.Contains(string(output), "x-tradewind-backend: ") || !strings.Contains(string(output), "data: [DONE]") {
		t.Errorf("%s\ngave error %v and:\n%s", line, err, output)
	}
	if code := demo.Stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}
}
