package config

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

var errTooLarge = fmt.Errorf("it is larger than %d MiB", maxFileSize>>20)

type fileContent struct {
	data []byte
	err  error
}

// fileKind is a file's name in the config, and its bytes once read. Messages leave the name out,
// because a key pasted in its place would be shown.
var fileKind = convert(anyText("a file name"), func(v *value, name string, into *[]byte) {
	path, hint := filepath.Clean(name), ""
	if !filepath.IsAbs(name) {
		path, hint = filepath.Join(v.folder, name), "; a relative name starts from the config file's folder"
	}
	if strings.HasPrefix(name, "~") || strings.Contains(name, "$") {
		hint = "; ~ and $NAME are not expanded, so write the path in full"
	}
	content, known := v.files[path]
	if !known {
		content.data, content.err = readRegular(path)
		v.files[path] = content
	}
	if content.err != nil {
		v.failf("cannot read this file: %v%s", content.err, hint)
	}
	*into = content.data
})

// readRegular refuses pipes and devices, which could block a reload for ever.
func readRegular(path string) ([]byte, error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	return readLimited(path)
}

// readLimited returns errors that do not hold the path.
func readLimited(path string) ([]byte, error) {
	file, err := os.Open(path) //nolint:gosec // The operator chooses the files.
	if err != nil {
		return nil, withoutPath(err)
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	if len(data) > maxFileSize {
		return nil, errTooLarge
	}
	return data, withoutPath(err)
}

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

func checkCertificates(v *value, data *[]byte) {
	if v.broken {
		return
	}
	for block, rest := pem.Decode(*data); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == "CERTIFICATE" {
			return
		}
	}
	v.failf("the file holds no PEM certificate; it needs a block that starts with -----BEGIN CERTIFICATE-----")
}

var keyPairKind = object("tls",
	required("cert_file", "The PEM file of the certificate, followed by its chain.",
		fileKind.then(checkCertificates), func(p *KeyPair) *[]byte { return &p.Cert }),
	required("key_file", "The PEM file of the certificate's private key.",
		convert(fileKind, func(_ *value, data []byte, key *Secret) { *key = Secret(data) }),
		func(p *KeyPair) *Secret { return &p.Key }),
).unlessOffline().then(func(v *value, pair *KeyPair) {
	if v.broken {
		return
	}
	if _, err := tls.X509KeyPair(pair.Cert, []byte(pair.Key)); err != nil {
		v.field("key_file").failf("is not the unencrypted PEM key of the first certificate in cert_file (%v)", err)
	}
})
