package gateway

import (
	"context"
	"net/url"

	"tradewind/internal/admin"
	"tradewind/xds"
)

func (c *control) addOperations(context.Context) error {
	c.calls = append(c.calls, admin.Get("status", func(context.Context, url.Values) (xds.Status, error) { return c.server.Status(), nil }))
	return nil
}
