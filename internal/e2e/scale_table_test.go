//go:build scale && linux

package e2e

import (
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"tradewind/internal/rig"
)

// expense is what an operation took. memory is in MB, at the peak of the largest process.
type expense struct {
	wall, cpu time.Duration
	memory    int
}

// scaleRows prints each operation at two sizes when the test ends, as rows of docs/scale.md.
type scaleRows struct {
	operations []string
	expenses   map[string][]expense
}

func newScaleRows(t *testing.T, sizes string) *scaleRows {
	rows := &scaleRows{expenses: map[string][]expense{}}
	t.Cleanup(func() {
		fmt.Printf("| **%s** | Time, ms | | CPU, ms | | Memory, MB | |\n", sizes)
		for _, operation := range rows.operations {
			var wall, cpu, memory string
			for _, e := range rows.expenses[operation] {
				wall, cpu, memory = fmt.Sprint(wall, e.wall.Milliseconds(), " | "), fmt.Sprint(cpu, e.cpu.Milliseconds(), " | "), fmt.Sprint(memory, e.memory, " | ")
			}
			fmt.Println(strings.TrimSpace("| " + operation + " | " + wall + cpu + memory))
		}
	})
	return rows
}

func (rows *scaleRows) add(operation string, e expense) {
	if !slices.Contains(rows.operations, operation) {
		rows.operations = append(rows.operations, operation)
	}
	rows.expenses[operation] = append(rows.expenses[operation], e)
}

// footprint is a running process's CPU time so far, and its peak memory in MB.
func footprint(pid int) (cpu time.Duration, memory int) {
	number := func(file, after string, field int) int {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
		_, rest, _ := strings.Cut(string(text), after)
		value, _ := strconv.Atoi(strings.Fields(rest)[field])
		return value
	}
	return time.Duration(number("stat", ") ", 11)+number("stat", ") ", 12)) * 10 * time.Millisecond, number("status", "VmHWM:", 0) >> 10
}

// expenseOf is what the running processes spend while act runs.
func expenseOf(act func(), pids ...int) (e expense) {
	for _, pid := range pids {
		cpu, _ := footprint(pid)
		e.cpu -= cpu
	}
	start := time.Now()
	act()
	e.wall = time.Since(start)
	for _, pid := range pids {
		cpu, memory := footprint(pid)
		e.cpu, e.memory = e.cpu+cpu, max(e.memory, memory)
	}
	return e
}

// expenseOfCommand runs a command that must succeed, and adds what the servers spend meanwhile.
func expenseOfCommand(t *testing.T, args []string, servers ...int) (e expense, output string) {
	t.Helper()
	// This resets the test's own peak, which the command would inherit.
	debug.FreeOSMemory()
	if err := os.WriteFile("/proc/self/clear_refs", []byte("5"), 0); err != nil {
		t.Fatal(err)
	}
	var own expense
	var code int
	var p *rig.Process
	e = expenseOf(func() {
		p = rig.Command(t, nil, args...)
		code, own.cpu, own.memory = p.Usage()
	}, servers...)
	if code != 0 {
		t.Fatalf("tradewind %s exited with %d", strings.Join(args, " "), code)
	}
	return expense{e.wall, e.cpu + own.cpu, max(e.memory, own.memory)}, p.Output.String()
}
