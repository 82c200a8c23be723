package gateway

import "context"

// PLACEHOLDER
func (c *control) addFleet(context.Context) error { return nil }
