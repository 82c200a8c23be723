package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"
)

// Client calls the API. An error that the server states is a *Refusal.
type Client struct {
	// URL has no trailing slash.
	URL, Token string
}

// The token goes to the address that was named and nowhere else: through no proxy, and after no redirect.
var httpClient = &http.Client{
	Timeout:       15 * time.Second,
	Transport:     &http.Transport{},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Get reads the answer of /v1/name into out. query may be nil.
func (c Client) Get(ctx context.Context, name string, query url.Values, out any) error {
	if len(query) > 0 {
		name += "?" + query.Encode()
	}
	return c.do(ctx, http.MethodGet, name, nil, out)
}

// Post sends in to /v1/name and reads the answer into out.
func (c Client) Post(ctx context.Context, name string, in, out any) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	return c.do(ctx, http.MethodPost, name, body, out)
}

func (c Client) do(ctx context.Context, method, name string, body []byte, out any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+apiPrefix+name, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := httpClient.Do(request)
	if err != nil {
		return fmt.Errorf("no answer from %s; is tradewind run or xds running there? (%w)", c.URL, errors.Unwrap(err))
	}
	defer response.Body.Close()

	refusal := &Refusal{Status: response.StatusCode}
	if response.StatusCode == http.StatusOK {
		if json.NewDecoder(response.Body).Decode(out) == nil {
			return nil
		}
	} else if json.NewDecoder(response.Body).Decode(refusal) == nil && refusal.Message != "" {
		return refusal
	}
	return fmt.Errorf("%s answered %s, and not as Tradewind's admin API would", c.URL, response.Status)
}
