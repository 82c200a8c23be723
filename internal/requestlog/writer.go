package requestlog

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

const (
	// backlog is how many entries may wait for the disk. Later ones are dropped, so that no request ever waits.
	backlog       = 16384
	batchSize     = 64 << 10
	flushInterval = 250 * time.Millisecond
)

// Writer appends entries to a file from a goroutine of its own. Each write holds whole lines, so replicas on one
// machine may share a file.
type Writer struct {
	path          string
	log           *slog.Logger
	dropped       prometheus.Counter
	entries       chan *Entry
	stop, stopped chan struct{}

	// The goroutine alone uses the rest.
	file    *os.File
	batch   bytes.Buffer
	failing bool
}

// Open creates the file if need be, for its owner alone.
func Open(path string, log *slog.Logger, metrics prometheus.Registerer) (*Writer, error) {
	w := &Writer{path: path, log: log, entries: make(chan *Entry, backlog), stop: make(chan struct{}), stopped: make(chan struct{})}
	if err := w.follow(); err != nil {
		return nil, err
	}
	w.dropped = promauto.With(metrics).NewCounter(prometheus.CounterOpts{
		Name: "tradewind_request_log_dropped_total", Help: "Lines that the request log lost, because its disk was too slow or failed.",
	})
	go w.run()
	return w, nil
}

// Add takes over entry, and never blocks.
func (w *Writer) Add(entry *Entry) {
	select {
	case w.entries <- entry:
	default:
		w.dropped.Inc()
	}
}

// Close writes all that was added before it.
func (w *Writer) Close() {
	close(w.stop)
	<-w.stopped
}

func (w *Writer) run() {
	defer close(w.stopped)
	ticks := time.Tick(flushInterval)
	for {
		select {
		case entry := <-w.entries:
			w.encode(entry)
		case <-ticks:
			w.flush()
		case <-w.stop:
			for range len(w.entries) {
				w.encode(<-w.entries)
			}
			w.flush()
			w.note(w.file.Close())
			return
		}
	}
}

func (w *Writer) encode(entry *Entry) {
	entry.Version, entry.Time = Version, entry.Time.UTC()
	if err := json.NewEncoder(&w.batch).Encode(entry); err != nil {
		w.dropped.Inc()
		w.note(err)
	}
	if w.batch.Len() >= batchSize {
		w.flush()
	}
}

func (w *Writer) flush() {
	if w.batch.Len() == 0 {
		return
	}
	defer w.batch.Reset()
	written, err := 0, w.follow()
	if err == nil {
		written, err = w.file.Write(w.batch.Bytes())
	}
	done, lost := w.batch.Bytes()[:written], w.batch.Bytes()[written:]
	w.dropped.Add(float64(bytes.Count(lost, []byte("\n"))))
	w.note(err)
	// A full disk can end a write within a line, which would spoil the next one too.
	if torn := len(done) - bytes.LastIndexByte(done, '\n') - 1; torn > 0 {
		if info, err := w.file.Stat(); err == nil {
			_ = w.file.Truncate(info.Size() - int64(torn)) // If this fails too, a reader names the line.
		}
	}
}

// follow opens the path unless the open file is still there, so that rotating the log needs no signal.
func (w *Writer) follow() error {
	if w.file != nil {
		open, _ := w.file.Stat()
		if named, err := os.Stat(w.path); err == nil && os.SameFile(open, named) {
			return nil
		}
	}
	file, err := os.OpenFile(w.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if w.file != nil {
		w.note(w.file.Close())
	}
	w.file = file
	return nil
}

// note logs the first of a run of failures.
func (w *Writer) note(err error) {
	if err != nil && !w.failing {
		w.log.Error("the request log is losing lines", "error", err)
	}
	w.failing = err != nil
}
