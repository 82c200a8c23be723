package xds

import (
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Describe names an Envoy in a sentence.
func (n NodeStatus) Describe() string {
	name := n.ID + " " + n.Version
	if n.Region != "" {
		name += " in " + n.Region
	}
	if strings.Contains(n.Address, ":") { // A socket's peer has no address worth showing.
		name += " at " + n.Address
	}
	return name
}

// AcceptedVersion is the same for two Envoys that have accepted the same version of every kind of resource.
func (n NodeStatus) AcceptedVersion() string {
	return fmt.Sprintf("%08x", xxhash.Sum64String(fmt.Sprint(n.Accepted))>>32)
}
