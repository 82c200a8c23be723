package store

import (
	"fmt"
	"strings"
	"testing"

	"tradewind/internal/testbed"
)

func TestURLForms(t *testing.T) {
	for text, want := range map[string]string{
		"redis://h":                                         "[h:6379] : db=0 tls=false master= :",
		"REDISS://u:p%2F@w@h:1/2":                           "[h:1] u:p/@w db=2 tls=true master= :",
		"unix://:p@/run/redis@1.sock?db=4":                  "[/run/redis@1.sock] :p db=4 tls=false master= :",
		"rediss+cluster://:a,b@[::1],[::2]:7,h/":            "+cluster[[::1]:6379 [::2]:7 h:6379] :a,b db=0 tls=true master= :",
		"redis+sentinel://u:p@a,b:1/m%2Fn/5":                "+sentinel[a:26379 b:1] u:p db=5 tls=false master=m/n :",
		"rediss+sentinel://a/m?sentinel_password=s%26&db=1": "+sentinel[a:26379] : db=1 tls=true master=m :s&",
	} {
		l, err := parseURL(text)
		if err != nil {
			t.Errorf("%s: %v", text, err)
			continue
		}
		got := fmt.Sprintf("%s%v %s:%s db=%d tls=%t master=%s %s:%s", l.topology, l.addrs,
			l.common.Username, l.common.Password, l.common.DB, l.tls != nil, l.master, l.sentinelUsername, l.sentinelPassword)
		if got != want {
			t.Errorf("%s is read as %q, want %q", text, got, want)
		}
	}
}

func TestBadURLsAreRefusedWithoutThePassword(t *testing.T) {
	c := testbed.NewCertificate(t)
	for want, texts := range map[string][]string{
		"not a Redis URL": {
			"", "hunter2:x@host", "http://:hunter2@host", "redis://user:hunter2@host:port", "redis://user:hunter2/x@host",
			"redis://:1/hunter2@host", "redis://:1#hunter2@host", "redis://u:1?hunter2@host", "redis://:hunter2%zz@host",
			"redis://host:70000", "redis://host/hunter2", "redis+cluster://a,,b", "redis+cluster://::1", "redis+sentinel://u:1/hunter2@host/m",
			"redis+sentinel://host/m?sentinel_password=hunter2#x", "redis+sentinel://host/m?sentinel_password=hunter2%", "unix://:1/hunter2@/s",
		},
		"several hosts":      {"redis://:hunter2@a,b"},
		"the master's name":  {"redis+sentinel://:hunter2@a,b", "redis+sentinel://a/"},
		"no database number": {"redis+cluster://a/1", "redis+cluster://a?db=1"},
		"can't take": {
			"redis://a?hunter2", "redis://a?sentinel_password=hunter2", "redis://a?ca_file=/ca", "redis+sentinel://a/m?route_randomly=true",
		},
		"bad value":          {"redis://a?read_timeout=hunter2"},
		"true or false":      {"rediss://a?skip_verify=hunter2"},
		"absolute path":      {"rediss://a?ca_file=hunter2"},
		"no such file":       {"rediss://a?ca_file=/hunter2"},
		"not a regular file": {"rediss://a?ca_file=/"},
		"no PEM certificate": {"rediss://a?ca_file=" + c.KeyFile},
		"together":           {"rediss://a?cert_file=" + c.CertFile},
		"and its key":        {"rediss://a?cert_file=" + c.CertFile + "&key_file=" + c.CertFile},
	} {
		for _, text := range texts {
			_, opened := Open(text)
			for _, err := range []error{CheckURL(text), opened} {
				if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
					t.Errorf("%q gave %v, want %q and no password", text, err, want)
				}
			}
		}
	}
}
