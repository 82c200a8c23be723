package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"tradewind/internal/config"
)

const maxHeaders = 256 << 10

// ProxyError is a failure to get a tunnel. It quotes nothing that the proxy sent.
type ProxyError struct {
	// Status is the proxy's refusal. It is zero when Err says why there was no answer.
	Status int
	Err    error
}

func (e *ProxyError) Error() string {
	if e.Status != 0 {
		return fmt.Sprintf("the proxy answered CONNECT with status %d", e.Status)
	}
	return "at the proxy: " + e.Err.Error()
}

func (e *ProxyError) Unwrap() error { return e.Err }

// tunnel is used for plain HTTP too, because Envoy does so. net/http's own proxy support would send such a request
// in the open, and a probe could then pass where Envoy is refused.
func (n Network) tunnel(ctx context.Context, proxy *config.Proxy, address string) (net.Conn, error) {
	dial := new(net.Dialer).DialContext
	if proxy.TLS {
		dial = (&tls.Dialer{Config: trusting(n.roots)}).DialContext
	}
	conn, err := dial(ctx, "tcp", proxy.Address)
	if err != nil {
		return nil, &ProxyError{Err: err}
	}
	keepOpen := context.AfterFunc(ctx, func() { _ = conn.Close() })
	status, err := connect(conn, address, proxy.Authorization)
	if !keepOpen() {
		return nil, &ProxyError{Err: ctx.Err()}
	}
	if status/100 != 2 {
		_ = conn.Close()
		return nil, &ProxyError{Status: status, Err: err}
	}
	return conn, nil
}

func connect(conn net.Conn, address string, authorization config.Secret) (status int, err error) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if authorization != "" {
		request.Header.Set("Proxy-Authorization", string(authorization))
	}
	if err := request.Write(conn); err != nil {
		return 0, err
	}
	// The reader can be dropped: in HTTP and TLS the client speaks first, so nothing follows the headers yet.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeaders)), request) //nolint:bodyclose // Its body is the tunnel.
	if err != nil {
		return 0, errors.New("CONNECT got no HTTP answer")
	}
	return response.StatusCode, nil
}
