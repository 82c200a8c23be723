package xds

import (
	"errors"
	"net"
	"os"
	"slices"

	tlsv3 "github.com/envoyproxy/go-control-plane/envoy/extensions/transport_sockets/tls/v3"

	"tradewind/internal/config"
)

const (
	certificateSecret = "tradewind_certificate"
	rootsSecret       = "tradewind_roots"
)

// rootBundles are where systems keep their trusted roots as PEM. Go's own pool can't give them back.
var rootBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem",
}

// loadRoots gives the authorities for the backends that name none. Without any, Envoy would verify nothing.
func loadRoots(cfg *config.Config) ([]byte, error) {
	for _, path := range append([]string{os.Getenv("SSL_CERT_FILE")}, rootBundles...) {
		if system, err := os.ReadFile(path); err == nil && len(system) > 0 {
			return slices.Concat(system, []byte("\n"), cfg.Egress.CA), nil
		}
	}
	for name, backend := range cfg.Backends {
		if backend.URL.Scheme == "https" && len(backend.Egress.CA)+len(cfg.Egress.CA) == 0 {
			return nil, errors.New("backend " + name + " uses HTTPS, but this machine has no trusted roots: " +
				"install ca-certificates, or set SSL_CERT_FILE or egress.ca_file")
		}
	}
	return cfg.Egress.CA, nil
}

func servedSecret(name string) *tlsv3.SdsSecretConfig {
	return &tlsv3.SdsSecretConfig{Name: name, SdsConfig: fromADS()}
}

func keySecret(name string, value config.Secret) *tlsv3.Secret {
	return &tlsv3.Secret{Name: name, Type: &tlsv3.Secret_GenericSecret{GenericSecret: &tlsv3.GenericSecret{Secret: inline(string(value))}}}
}

func gatewayCertificate(pair *config.KeyPair) *tlsv3.Secret {
	return &tlsv3.Secret{Name: certificateSecret, Type: &tlsv3.Secret_TlsCertificate{
		TlsCertificate: &tlsv3.TlsCertificate{CertificateChain: inline(string(pair.Cert)), PrivateKey: inline(string(pair.Key))},
	}}
}

func trustedRoots(pem []byte) *tlsv3.Secret {
	return &tlsv3.Secret{Name: rootsSecret, Type: &tlsv3.Secret_ValidationContext{
		ValidationContext: &tlsv3.CertificateValidationContext{TrustedCa: inline(string(pem))},
	}}
}

// verifyWith accepts a certificate that the authorities signed for one of hosts.
func verifyWith(authorities *tlsv3.SdsSecretConfig, hosts ...string) *tlsv3.CommonTlsContext_CombinedValidationContext {
	return &tlsv3.CommonTlsContext_CombinedValidationContext{
		CombinedValidationContext: &tlsv3.CommonTlsContext_CombinedCertificateValidationContext{
			ValidationContextSdsSecretConfig: authorities,
			DefaultValidationContext:         &tlsv3.CertificateValidationContext{MatchTypedSubjectAltNames: namedAnyOf(hosts...)},
		},
	}
}

func namedAnyOf(hosts ...string) (names []*tlsv3.SubjectAltNameMatcher) {
	for _, host := range hosts {
		name := &tlsv3.SubjectAltNameMatcher{SanType: tlsv3.SubjectAltNameMatcher_DNS, Matcher: exact(host)}
		if ip := net.ParseIP(host); ip != nil {
			name = &tlsv3.SubjectAltNameMatcher{SanType: tlsv3.SubjectAltNameMatcher_IP_ADDRESS, Matcher: exact(ip.String())}
		}
		names = append(names, name)
	}
	return names
}
