package mock

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strconv"
)

// maxBody is far above any provider's limit, so that a gateway's own limit is the one that shows.
const maxBody = 256 << 20

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	var body bytes.Buffer
	body.Grow(int(min(max(r.ContentLength, 0), maxBody)) + bytes.MinRead)
	_, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxBody))
	return body.Bytes(), err
}

// quote returns text as a JSON string.
func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

func sendJSON(w http.ResponseWriter, status int, body []byte) {
	announceJSON(w, len(body))
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func announceJSON(w http.ResponseWriter, length int) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(length))
}

// events gathers server-sent events until they are flushed.
type events struct{ bytes.Buffer }

// data adds an event without a name.
func (e *events) data(format string, args ...any) {
	e.WriteString("data: ")
	fmt.Fprintf(e, format, args...)
	e.WriteString("\n\n")
}

// typed adds an event whose name is repeated as its "type". Each of the other fields starts with a comma.
func (e *events) typed(name, fields string, args ...any) {
	e.WriteString("event: " + name + "\n")
	e.data(`{"type":"%s"%s}`, name, fmt.Sprintf(fields, args...))
}

// flushTo leaves it to the request's context to report a client that has gone.
func (e *events) flushTo(w http.ResponseWriter) {
	_, _ = e.WriteTo(w)
	_ = http.NewResponseController(w).Flush()
}

// dropConnection delivers what was written and then breaks off the reply. It does not return.
func dropConnection(w http.ResponseWriter) {
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}

// resetConnection sends a TCP reset. HTTP/2 does not give up its connection, so there the stream is reset.
func resetConnection(w http.ResponseWriter) {
	conn, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = conn.Close()
}
