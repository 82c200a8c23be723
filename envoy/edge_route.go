package envoy

import (
	"cmp"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

// ControlPlanes are those that an EdgeRoute can be written for.
var ControlPlanes = []string{"envoy-gateway", "istio"}

// gatewayPaths, with all that lies below them, are what an edge hands over.
var gatewayPaths = []string{"chat/completions", "completions", "embeddings", "responses", "messages", "models"}

func gatewayPathRegex() string { return "/v1/(" + strings.Join(gatewayPaths, "|") + ")(/.*)?" }

//go:embed edge_route.yaml.tmpl
var edgeRouteTemplate string

var edgeRoutes = template.Must(template.New("").Funcs(templateFunctions).Parse(edgeRouteTemplate))

// EdgeRoute sends the gateway's paths from an edge under another control plane to an Envoy that xds drives.
type EdgeRoute struct {
	ControlPlane string
	// Gateway is the edge's, as NAMESPACE/NAME. Service is in front of our Envoy, as NAMESPACE/NAME:PORT.
	Gateway, Service string
	// Hostname is empty for all of the edge's.
	Hostname     string
	TenantHeader string
	// JWT is empty where callers bring tenant keys.
	JWT JWT
}

// JWT says which tokens the edge accepts, and which of their claims names the tenant.
type JWT struct{ Issuer, Audience, KeysURL, Claim string }

var (
	gatewayName = regexp.MustCompile(`^([a-z0-9-]{1,63})/([a-z0-9.-]{1,253})$`)
	serviceName = regexp.MustCompile(`^([a-z0-9-]{1,63})/([a-z0-9-]{1,63}):([1-9]\d{0,4})$`)
	routeHost   = regexp.MustCompile(`^(\*\.)?[a-z0-9-]+(\.[a-z0-9-]+)*$`)
	headerName  = regexp.MustCompile(`^[a-z0-9_-]+$`)
	claimPath   = regexp.MustCompile(`^[\w:-]+(\.[\w:-]+)*$`)
)

// Resources are Kubernetes manifests.
func (r EdgeRoute) Resources() (string, error) {
	r.ControlPlane, r.Hostname, r.TenantHeader = strings.ToLower(r.ControlPlane), strings.ToLower(r.Hostname), strings.ToLower(r.TenantHeader)
	if err := cmp.Or(r.check(), r.JWT.check()); err != nil {
		return "", err
	}
	gateway, service := gatewayName.FindStringSubmatch(r.Gateway), serviceName.FindStringSubmatch(r.Service)
	var text strings.Builder
	err := edgeRoutes.ExecuteTemplate(&text, r.ControlPlane, map[string]any{
		"R": r, "Paths": gatewayPaths, "PathRegex": gatewayPathRegex(),
		"GatewayNamespace": gateway[1], "Gateway": gateway[2], "Namespace": service[1], "Service": service[2], "Port": service[3],
	})
	return text.String(), err
}

func (r EdgeRoute) check() error {
	_, badPort := strconv.ParseUint(r.Service[strings.LastIndexByte(r.Service, ':')+1:], 10, 16)
	switch {
	case !slices.Contains(ControlPlanes, r.ControlPlane):
		return fmt.Errorf("the control plane %q is not one of %s", r.ControlPlane, strings.Join(ControlPlanes, ", "))
	case !gatewayName.MatchString(r.Gateway):
		return fmt.Errorf("the edge's Gateway %q is not NAMESPACE/NAME, as in ingress/public", r.Gateway)
	case !serviceName.MatchString(r.Service) || badPort != nil:
		return fmt.Errorf("the Service %q is not NAMESPACE/NAME:PORT, as in tradewind/tradewind:8080", r.Service)
	case r.Hostname != "" && !routeHost.MatchString(r.Hostname):
		return fmt.Errorf("the host name %q is not one such as llm.example.com", r.Hostname)
	case !headerName.MatchString(r.TenantHeader):
		return fmt.Errorf("the tenant header %q is not a header's name", r.TenantHeader)
	}
	return nil
}

func (j JWT) check() error {
	keys, err := url.Parse(j.KeysURL)
	switch {
	case j == JWT{}:
		return nil
	case j.Issuer == "" || j.Audience == "":
		return errors.New("the JWT issuer and audience must not be empty, or tokens meant for others would be accepted")
	case err != nil || keys.Host == "" || keys.Scheme != "https" && keys.Scheme != "http":
		return fmt.Errorf("the JWT keys %q are not at a URL such as https://login.example.com/jwks.json", j.KeysURL)
	case !claimPath.MatchString(j.Claim):
		return fmt.Errorf("the JWT claim %q is not a name such as org, or org.id for a nested one", j.Claim)
	}
	return nil
}
