package fleet

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// namePrefix is what stands before the number in each name that a shard gives its replicas.
func namePrefix(fleet, deployment, pool string) string {
	plain := strings.NewReplacer(".", "-", "_", "-").Replace(strings.ToLower(deployment + "-" + pool))
	return fmt.Sprintf("%.48s-%06x-", plain, xxhash.Sum64String(fleet+"/"+deployment+"@"+pool)>>40)
}

var givenName = regexp.MustCompile(`^(.+-[0-9a-f]{6}-)[0-9]+$`)

// namedElsewhere reports whether a replica got its name from another pool or fleet.
func namedElsewhere(name, fleet, deployment, pool string) bool {
	parts := givenName.FindStringSubmatch(name)
	return parts != nil && parts[1] != namePrefix(fleet, deployment, pool)
}
