package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"time"
)

const (
	// apiPrefix changes when an older client would misread an answer. Adding a call or a field is no such change.
	apiPrefix = "/v1/"

	maxBody     = 64 << 10
	bodyTimeout = 10 * time.Second
)

// Call is one method and path of the API.
type Call struct {
	method, name string
	// In is the type of the body, or nil for none, and Out that of the answer. The OpenAPI file is made from them.
	In, Out reflect.Type
	answer  func(http.ResponseWriter, *http.Request) (any, error)
}

// String is the method and the path.
func (c Call) String() string { return c.method + " " + apiPrefix + c.name }

// Refusal is an error with an HTTP status. Any other error that a call returns is answered with 500.
type Refusal struct {
	Status  int    `json:"-"`
	Message string `json:"error"`
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a *Refusal. The commands print its message as it is.
func Refuse(status int, format string, args ...any) error {
	return &Refusal{status, fmt.Sprintf(format, args...)}
}

// Get is a call at /v1/name that changes nothing.
func Get[Out any](name string, answer func(context.Context, url.Values) (Out, error)) Call {
	return Call{http.MethodGet, name, nil, reflect.TypeFor[Out](), func(_ http.ResponseWriter, r *http.Request) (any, error) {
		return answer(r.Context(), r.URL.Query())
	}}
}

// Post is a call at /v1/name whose body is an In.
func Post[In, Out any](name string, answer func(context.Context, In) (Out, error)) Call {
	return Call{http.MethodPost, name, reflect.TypeFor[In](), reflect.TypeFor[Out](), func(w http.ResponseWriter, r *http.Request) (any, error) {
		var in In
		if err := readBody(w, r, &in); err != nil {
			return nil, err
		}
		return answer(r.Context(), in)
	}}
}

var sameOrigin = http.NewCrossOriginProtection()

// isCrossSite judges a read as it would a write. A page could not see the answer, but could keep extprocs busy making it.
func isCrossSite(r *http.Request) bool {
	asWrite := *r
	asWrite.Method = http.MethodPost
	return sameOrigin.Check(&asWrite) != nil
}

func readBody(w http.ResponseWriter, r *http.Request, into any) error {
	// No form can send this type, which also stops a browser too old to say where a request comes from.
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return Refuse(http.StatusUnsupportedMediaType, "send the header Content-Type: application/json")
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(bodyTimeout)) // Only a recorder in a test has none.
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxBody))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(into)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return Refuse(http.StatusRequestEntityTooLarge, "the body is over %d bytes", maxBody)
	} else if err != nil {
		return Refuse(http.StatusBadRequest, "the body can't be read: %v", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return Refuse(http.StatusBadRequest, "the body must be one JSON object")
	}
	return nil
}

func api(calls []Call) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		out, err := dispatch(calls, w, r)
		if refusal, refused := errors.AsType[*Refusal](err); refused {
			writeError(w, refusal.Status, refusal.Message)
		} else if err != nil {
			writeError(w, http.StatusInternalServerError, err.Error())
		} else {
			writeJSON(w, http.StatusOK, out)
		}
	})
}

func dispatch(calls []Call, w http.ResponseWriter, r *http.Request) (any, error) {
	var allowed []string
	for _, call := range calls {
		if apiPrefix+call.name != r.URL.Path {
			continue
		} else if call.method == r.Method {
			return call.answer(w, r)
		}
		allowed = append(allowed, call.method)
	}
	switch {
	case allowed != nil:
		w.Header().Set("Allow", strings.Join(allowed, ", "))
		return nil, Refuse(http.StatusMethodNotAllowed, "%s takes %s", r.URL.Path, strings.Join(allowed, " or "))
	case len(calls) == 0:
		return nil, Refuse(http.StatusNotFound, "this is an extproc; the API is at the admin address of tradewind xds")
	default:
		return nil, Refuse(http.StatusNotFound, "this release has no call %s", r.URL.Path)
	}
}
