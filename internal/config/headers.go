package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

const ownTenantHeader = "x-tradewind-tenant"

var (
	transportHeaders = []string{
		"host", "content-length", "transfer-encoding",
		"connection", "keep-alive", "proxy-authenticate", "proxy-connection", "te", "trailer", "upgrade",
	}
	credentialHeaders = []string{
		"authorization", "proxy-authorization", "api-key", "apikey", "x-api-key", "x-goog-api-key",
		"ocp-apim-subscription-key", "cookie",
	}
)

func headerName(check func(string) error) kind[string] {
	return scalar("a header name", ofType("string"), func(text string) (string, error) {
		name := strings.ToLower(text)
		return name, check(name)
	})
}

// checkSettableHeader refuses the names that HTTP, Envoy or the gateway itself depends on.
func checkSettableHeader(name string) error {
	switch {
	case !httpguts.ValidHeaderFieldName(name):
		return errors.New(`not a valid header name; use letters, digits and "-"`)
	case slices.Contains(transportHeaders, name):
		return fmt.Errorf("the %s header belongs to the HTTP connection and cannot be used here", name)
	case strings.HasPrefix(name, "x-tradewind-"), strings.HasPrefix(name, "x-envoy-"):
		return errors.New("headers named x-tradewind-* and x-envoy-* are reserved; choose another name")
	}
	return nil
}

func checkTenantHeader(name string) error {
	switch {
	case name == ownTenantHeader:
		return nil
	case slices.Contains(credentialHeaders, name):
		return fmt.Errorf("the %s header carries credentials; choose another, such as %s", name, ownTenantHeader)
	}
	return checkSettableHeader(name)
}

func checkFixedHeader(name string) error {
	if slices.Contains(credentialHeaders, name) {
		return fmt.Errorf("the %[1]s header carries credentials, which are not written in the config file; "+
			"use api_key: {env: NAME, header: %[1]s}", name)
	}
	return checkSettableHeader(name)
}

var headersKind = mapOf(naming{fold: strings.ToLower, check: checkFixedHeader},
	anyScalar(checkedText("the header's value", func(text string) error {
		if !httpguts.ValidHeaderFieldValue(text) {
			return errors.New("a header's value cannot hold a line break or control character")
		}
		return nil
	})))

// unreserved is what needs no escaping anywhere that a query string is copied.
var unreserved = regexp.MustCompile(`^[A-Za-z0-9._~-]+$`)

func checkQueryPart(text string) error {
	if !unreserved.MatchString(text) {
		return errors.New("query names and values may hold only A-Z a-z 0-9 . _ ~ -")
	}
	return nil
}

var queryKind = mapOf(naming{fold: asTyped, check: checkQueryPart}, anyScalar(checkedText("the parameter's value", checkQueryPart)))

// anyScalar keeps editors from asking for quotes around text that looks like a number or a boolean.
func anyScalar(k kind[string]) kind[string] {
	k.schema = anyOf(ofType("string"), ofType("number"), ofType("boolean"))
	return k
}
