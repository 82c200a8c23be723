package gateway

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"tradewind/internal/admin"
	"tradewind/internal/events"
	"tradewind/internal/spend"
)

func (c *control) readEvents(_ context.Context, asked url.Values) (page events.Page, err error) {
	var query events.Query
	if query.After, err = strconv.ParseUint(cmp.Or(asked.Get("after"), "0"), 10, 64); err != nil {
		return page, admin.Refuse(http.StatusBadRequest, "after is %q; write an event's sequence", asked.Get("after"))
	}
	if query.Limit, err = strconv.Atoi(cmp.Or(asked.Get("limit"), "0")); err != nil || query.Limit < 0 {
		return page, admin.Refuse(http.StatusBadRequest, "limit is %q; write a number of events", asked.Get("limit"))
	}
	if since := asked.Get("since"); since != "" {
		// It takes the forms that the cost call's does.
		span, err := spend.ParseQuery(url.Values{"since": {since}}, time.Now())
		if err != nil {
			return page, admin.Refuse(http.StatusBadRequest, "%v", err)
		}
		query.Since = span.Since
	}
	return c.events.Read(query), nil
}
