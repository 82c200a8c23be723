package store

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// No error in this file quotes any part of the URL, or passes on a parser's words, which do. A password that
// was not percent-encoded can end up in any part.
var errBadURL = errors.New("not a Redis URL; write redis://[user:password@]host[:port][/db], " +
	"redis+sentinel://…host,host/MASTER[/db], redis+cluster://…host,host (each with rediss for TLS) or unix:///path, " +
	"and percent-encode any / ? # @ or % in a password")

// topology is the end of a URL's scheme.
type topology string

const (
	single   topology = ""
	sentinel topology = "+sentinel"
	cluster  topology = "+cluster"
)

// urlParts cuts a URL up, since net/url takes only one host. A bare # or a second @ does not match: they are
// signs of a password whose start would be taken for an address, which dial errors would then show.
var urlParts = regexp.MustCompile(`^(?i:(rediss?)(\+sentinel|\+cluster)?)://([^/?#]*@)?([^/?#@]+)(/[^?#@]*)?(?:\?([^#@]*))?$`)

// The options that a URL may have. go-redis knows more, but they send reads to replicas or repeat writes.
var (
	libraryOptions  = []string{"db", "dial_timeout", "read_timeout", "write_timeout", "pool_size", "client_name"}
	tlsOptions      = []string{"ca_file", "cert_file", "key_file", "server_name", "skip_verify"}
	sentinelOptions = []string{"sentinel_username", "sentinel_password"}
)

// location is what a URL says.
type location struct {
	topology topology
	// addrs are the server, the Sentinels, or some of the cluster's nodes.
	addrs []string
	// common is go-redis's reading of what every topology has: credentials, database and time-outs.
	common *redis.Options
	// tls is nil for plain connections.
	tls *tlsSettings

	master, sentinelUsername, sentinelPassword string
}

// CheckURL returns the error that Open would. It reads the files that the URL names, and connects to nothing.
func CheckURL(redisURL string) error {
	_, err := parseURL(redisURL)
	return err
}

func parseURL(text string) (*location, error) {
	if socket, err := url.Parse(text); err == nil && socket.Scheme == "unix" {
		if socket.Host != "" || strings.Contains(text, "#") {
			return nil, errBadURL
		}
		l := &location{addrs: []string{socket.Path}}
		base, _, _ := strings.Cut(text, "?")
		return l, l.readOptions(base, socket.RawQuery, false)
	}

	parts := urlParts.FindStringSubmatch(text)
	if parts == nil {
		return nil, errBadURL
	}
	scheme, user, hosts, path, query := strings.ToLower(parts[1]), parts[3], parts[4], parts[5], parts[6]
	l := &location{topology: topology(strings.ToLower(parts[2]))}
	if err := l.readHosts(hosts); err != nil {
		return nil, err
	}
	if l.topology == sentinel {
		name, db, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
		if l.master, _ = url.PathUnescape(name); l.master == "" {
			return nil, errors.New("a Sentinel URL needs the master's name, as in redis+sentinel://host,host/MASTER")
		}
		path = "/" + db
	}
	return l, l.readOptions("redis://"+user+path, query, scheme == "rediss")
}

func (l *location) readHosts(hosts string) error {
	for entry := range strings.SplitSeq(hosts, ",") {
		parsed, err := url.Parse("//" + entry)
		if err != nil || parsed.Hostname() == "" || strings.Contains(parsed.Hostname(), ":") && entry[0] != '[' {
			return errBadURL
		}
		port := parsed.Port()
		switch {
		case port == "" && l.topology == sentinel:
			port = "26379"
		case port == "":
			port = "6379"
		}
		if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 {
			return errBadURL
		}
		l.addrs = append(l.addrs, net.JoinHostPort(parsed.Hostname(), port))
	}
	if len(l.addrs) > 1 && l.topology == single {
		return errors.New("a Redis URL with several hosts starts with redis+sentinel:// or redis+cluster://")
	}
	return nil
}

// readOptions has go-redis read base, a single server's URL, with the options that are its own.
func (l *location) readOptions(base, rawQuery string, secure bool) error {
	query, err := url.ParseQuery(rawQuery)
	if err != nil {
		return errBadURL
	}
	forLibrary := url.Values{}
	for name, values := range query {
		switch {
		case slices.Contains(libraryOptions, name):
			forLibrary[name] = values
		case slices.Contains(tlsOptions, name) && secure, slices.Contains(sentinelOptions, name) && l.topology == sentinel:
		default:
			return fmt.Errorf("the Redis URL has an option that it can't take; it takes %s; with rediss, %s; with +sentinel, %s",
				strings.Join(libraryOptions, ", "), strings.Join(tlsOptions, ", "), strings.Join(sentinelOptions, ", "))
		}
	}
	if _, err := redis.ParseURL(base); err != nil {
		return errBadURL
	}
	if l.common, err = redis.ParseURL(base + "?" + forLibrary.Encode()); err != nil {
		return errors.New("an option of the Redis URL has a bad value; write a time-out like 2s, and db and pool_size as whole numbers")
	}
	if l.topology == cluster && l.common.DB != 0 {
		return errors.New("a Cluster URL takes no database number; keep installations apart with fleet")
	}
	l.sentinelUsername, l.sentinelPassword = query.Get("sentinel_username"), query.Get("sentinel_password")
	if secure {
		l.tls, err = readTLSSettings(query)
	}
	return err
}
