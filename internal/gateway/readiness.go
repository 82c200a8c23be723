package gateway

import "context"

// PLACEHOLDER
func (c *control) addReadiness(context.Context) error { return nil }
