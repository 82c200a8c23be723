package config

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func newKeyPair() (cert, key string) {
	public, private, err := ed25519.GenerateKey(nil)
	template := must(&x509.Certificate{}, err)
	certDER := must(x509.CreateCertificate(rand.Reader, template, template, public, private))
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))}))
}

// folderWith returns a function that gives the paths of names in a new folder holding files.
func folderWith(t *testing.T, files map[string]string) func(name string) string {
	t.Helper()
	folder := t.TempDir()
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return func(name string) string { return filepath.Join(folder, name) }
}

func TestFilesAreReadBesideTheConfig(t *testing.T) {
	cert, key := newKeyPair()
	in := folderWith(t, map[string]string{
		"ca.pem": "# a bundle\n" + cert, "cert.pem": cert, "key.pem": key,
		"provider": "\uFEFF the-key \r\n", "redis": "redis://:pw@r:6379\n",
		"t.yaml": withBackend("url: 'https://a', api_key: {file: provider}") +
			"gateway: {tls: {cert_file: cert.pem, key_file: ./key.pem}}\negress: {ca_file: ca.pem}\nredis: {file: redis}",
	})
	t.Chdir(filepath.Dir(in("")))
	config := must(Load(filepath.Join(filepath.Base(in("")), "t.yaml")))

	assertEqual(t, []string{in("ca.pem"), in("cert.pem"), in("key.pem"), in("provider"), in("redis"), in("t.yaml")}, config.Files)
	assertEqual(t, &KeyPair{Cert: []byte(cert), Key: Secret(key)}, config.Gateway.TLS)
	assertEqual(t, "# a bundle\n"+cert, string(config.Egress.CA))
	assertEqual(t, Egress{}, config.Backends["a"].Egress)
	assertEqual(t, Secret("the-key"), config.Backends["a"].APIKey)
	assertEqual(t, Secret("redis://:pw@r:6379"), config.Redis)
}

func TestBrokenConfigListsItsFiles(t *testing.T) {
	cert, _ := newKeyPair()
	_, otherKey := newKeyPair()
	in := folderWith(t, map[string]string{
		"cert.pem": cert, "key.pem": otherKey,
		"t.yaml": minimal + "gateway: {tls: {cert_file: cert.pem, key_file: key.pem}}\nadmin: {token: {file: missing}}",
	})
	_, err := Load(in("t.yaml"))
	problems := problemsOf(t, err)
	assertEqual(t, []string{in("cert.pem"), in("key.pem"), in("missing"), in("t.yaml")}, problems.Files)
	if len(problems.List) != 2 || !strings.Contains(problems.List[0].Message, "does not match") || problems.List[1].Field != "admin.token.file" {
		t.Errorf("got\n%v\nwant a key that does not match and a missing file", err)
	}
}
