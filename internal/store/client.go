package store

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// These are short because they are what it costs to pass over a frozen Sentinel or cluster node.
const (
	defaultDialTimeout = 2 * time.Second
	defaultReadTimeout = time.Second
)

// go-redis would log every failed dial; callers log one line per change of state.
var silenceLibrary = sync.OnceFunc(logging.Disable)

func (l *location) newClient() redis.UniversalClient {
	silenceLibrary()
	options := &redis.UniversalOptions{
		Addrs: l.addrs, DB: l.common.DB, Username: l.common.Username, Password: l.common.Password, ClientName: l.common.ClientName,
		MasterName: l.master, SentinelUsername: l.sentinelUsername, SentinelPassword: l.sentinelPassword,
		Dialer: l.dial, DialTimeout: l.dialTimeout(), PoolSize: l.common.PoolSize,
		ReadTimeout: cmp.Or(l.common.ReadTimeout, defaultReadTimeout), WriteTimeout: l.common.WriteTimeout,
		ContextTimeoutEnabled: true,
		// Callers come back within a second with fresher data, which beats repeating the old.
		MaxRetries: -1, DialerRetries: 1,
		// These add commands to each handshake that an ACL may deny, and the second can stretch time-outs.
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
	}
	if l.tls != nil {
		// dial does the handshake. This makes a cluster client choose the nodes' TLS ports.
		options.TLSConfig = &tls.Config{}
	}
	switch l.topology {
	case sentinel:
		// Here a dial spans two questions to the last Sentinel, one to them all, and the connection to the master.
		// If its time ran out during the first, go-redis would stay with a silent Sentinel for good.
		options.DialTimeout = 4 * (options.DialTimeout + max(options.ReadTimeout, 0))
		return redis.NewFailoverClient(options.Failover())
	case cluster:
		return redis.NewClusterClient(options.Cluster())
	default:
		return redis.NewClient(options.Simple())
	}
}

func (l *location) dialTimeout() time.Duration {
	return cmp.Or(max(l.common.DialTimeout, 0), defaultDialTimeout)
}

func (l *location) dial(ctx context.Context, _, addr string) (net.Conn, error) {
	config, err := l.tls.load()
	if err != nil {
		return nil, err
	}
	return redis.NewDialer(&redis.Options{DialTimeout: l.dialTimeout(), TLSConfig: config})(ctx, l.common.Network, addr)
}
