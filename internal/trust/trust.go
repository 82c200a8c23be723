// Package trust guards the links between Envoy, xds and extproc. The xds link carries every provider key,
// and the ext_proc link every prompt.
package trust

import (
	"context"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"tradewind/internal/wire"
)

const pingInterval = 10 * time.Second

// Credentials are how one part proves itself and checks the others: a shared token, mutual TLS, or both.
type Credentials struct {
	Token string
	// CertFile, KeyFile and CAFile are set together.
	CertFile, KeyFile, CAFile string
}

// MutualTLS reports whether any of the TLS files is set.
func (c Credentials) MutualTLS() bool { return c.CertFile != "" || c.KeyFile != "" || c.CAFile != "" }

// Validate refuses half of a TLS setup.
func (c Credentials) Validate() error {
	if c.MutualTLS() && (c.CertFile == "" || c.KeyFile == "" || c.CAFile == "") {
		return errors.New("mutual TLS needs all of --tls-cert, --tls-key and --tls-ca")
	}
	return nil
}

// Listen opens host:port or unix:/path. It refuses an address beyond loopback that nothing would guard.
func (c Credentials) Listen(what, address string) (net.Listener, error) {
	network := "tcp"
	if path, isSocket := strings.CutPrefix(address, "unix:"); isSocket {
		network, address = "unix", path
		removeAbandonedSocket(path)
	}
	if network == "tcp" && c.Token == "" && !c.MutualTLS() && !IsLoopback(address) {
		return nil, fmt.Errorf("%s can't listen on %s, beyond loopback, with nothing to keep strangers out: "+
			"set %s, or pass --tls-cert, --tls-key and --tls-ca", what, address, wire.TokenVariable)
	}
	listener, err := net.Listen(network, address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", what, err)
	}
	return listener, nil
}

// removeAbandonedSocket lets a process start again after a crash, which leaves its socket's file behind.
func removeAbandonedSocket(path string) {
	if info, err := os.Lstat(path); err != nil || info.Mode().Type() != os.ModeSocket {
		return
	}
	conn, err := net.DialTimeout("unix", path, time.Second)
	if err == nil {
		_ = conn.Close()
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		_ = os.Remove(path) // If this fails, so does the listen that follows.
	}
}

// IsLoopback reports whether only this machine can reach host:port.
func IsLoopback(address string) bool {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	return err == nil && resolved.IP.IsLoopback()
}

// Bears reports whether an Authorization header holds token.
func Bears(authorization, token string) bool {
	return subtle.ConstantTimeCompare([]byte(authorization), []byte("Bearer "+token)) == 1
}

// ServerOptions make a gRPC server check its callers.
func (c Credentials) ServerOptions() ([]grpc.ServerOption, error) {
	transport, err := c.transport()
	if err != nil {
		return nil, err
	}
	options := []grpc.ServerOption{
		grpc.Creds(transport),
		// Envoy pings often to notice a frozen peer, which the default policy answers by hanging up.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Millisecond, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingInterval, Timeout: 2 * pingInterval}),
	}
	if c.Token == "" {
		return options, nil
	}
	return append(options,
		grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			if err := c.check(stream.Context()); err != nil {
				return err
			}
			return next(srv, stream)
		}),
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			if err := c.check(ctx); err != nil {
				return nil, err
			}
			return next(ctx, req)
		}),
	), nil
}

func (c Credentials) check(ctx context.Context) error {
	if err := c.Authorize(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ",")); err != nil {
		return status.Error(codes.Unauthenticated, err.Error())
	}
	return nil
}

// Authorize checks a caller's Authorization header.
func (c Credentials) Authorize(authorization string) error {
	if c.Token == "" || Bears(authorization, c.Token) {
		return nil
	}
	return fmt.Errorf("the token is missing or wrong: give every part the same %s", wire.TokenVariable)
}

// Secure adds mutual TLS to listener, if it is set up, for a server that does not take ServerOptions.
func (c Credentials) Secure(listener net.Listener) (net.Listener, error) {
	if !c.MutualTLS() {
		return listener, nil
	}
	config, err := c.tlsConfig()
	return tls.NewListener(listener, config), err
}

// Dial prepares a connection to host:port or unix:/path. It connects when first used.
func (c Credentials) Dial(address string, more ...grpc.DialOption) (*grpc.ClientConn, error) {
	transport, err := c.transport()
	if err != nil {
		return nil, err
	}
	retry := backoff.Config{BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond}
	return grpc.NewClient(address, append(more,
		grpc.WithTransportCredentials(transport),
		grpc.WithNoProxy(),
		grpc.WithDisableServiceConfig(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: retry, MinConnectTimeout: 5 * time.Second}),
		grpc.WithKeepaliveParams(keepalive.ClientParameters{Time: pingInterval, Timeout: pingInterval}),
		grpc.WithPerRPCCredentials(bearer(c.Token)),
	)...)
}

func (c Credentials) transport() (credentials.TransportCredentials, error) {
	if !c.MutualTLS() {
		return insecure.NewCredentials(), nil
	}
	config, err := c.tlsConfig()
	return credentials.NewTLS(config), err
}

func (c Credentials) tlsConfig() (*tls.Config, error) {
	if err := c.Validate(); err != nil {
		return nil, err
	}
	identity, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	pem, err := os.ReadFile(c.CAFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-ca: %w", err)
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("--tls-ca: %s holds no PEM certificate", c.CAFile)
	}
	return &tls.Config{
		Certificates: []tls.Certificate{identity}, RootCAs: authorities,
		ClientCAs: authorities, ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: tls.VersionTLS12, NextProtos: []string{"h2"},
	}, nil
}

type bearer string

func (token bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{"authorization": "Bearer " + string(token)}, nil
}

func (bearer) RequireTransportSecurity() bool { return false }
