package store

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
)

// tlsSettings hold the names of files and not their content, so that a renewed certificate needs no restart.
type tlsSettings struct {
	caFile, certFile, keyFile string
	// serverName is empty to expect of each server the name or address by which it was reached.
	serverName string
	skipVerify bool
}

func readTLSSettings(query url.Values) (*tlsSettings, error) {
	s := &tlsSettings{
		caFile: query.Get("ca_file"), certFile: query.Get("cert_file"), keyFile: query.Get("key_file"), serverName: query.Get("server_name"),
	}
	var err error
	if s.skipVerify, err = strconv.ParseBool(cmp.Or(query.Get("skip_verify"), "false")); err != nil {
		return nil, errors.New("the Redis URL's skip_verify must be true or false")
	}
	if (s.certFile == "") != (s.keyFile == "") {
		return nil, errors.New("the Redis URL needs cert_file and key_file together")
	}
	_, err = s.load()
	return s, err
}

// load reads the files as they are now. Without settings there is no config.
func (s *tlsSettings) load() (*tls.Config, error) {
	if s == nil {
		return nil, nil
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12, ServerName: s.serverName, InsecureSkipVerify: s.skipVerify}
	if s.caFile != "" {
		authorities, err := readPEM("ca_file", s.caFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, errors.New("the Redis URL's ca_file holds no PEM certificate")
		}
	}
	if s.certFile != "" {
		cert, certErr := readPEM("cert_file", s.certFile)
		key, keyErr := readPEM("key_file", s.keyFile)
		if err := cmp.Or(certErr, keyErr); err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, fmt.Errorf("the Redis URL's cert_file and key_file are not a certificate and its key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// readPEM names the option and never the path, which is part of the URL.
func readPEM(option, path string) ([]byte, error) {
	// One URL serves a config file and a command line, which have no folder in common.
	if !filepath.IsAbs(path) {
		return nil, fmt.Errorf("the Redis URL's %s must be an absolute path", option)
	}
	// A pipe could block for ever.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("the Redis URL's %s is not a regular file", option)
	}
	content, err := os.ReadFile(path)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the Redis URL's %s can't be read: %w", option, pathErr.Err)
	}
	return content, err
}
