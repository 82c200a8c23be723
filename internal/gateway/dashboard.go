package gateway

import "context"

// PLACEHOLDER
func (c *control) addDashboard(context.Context) error { return nil }
