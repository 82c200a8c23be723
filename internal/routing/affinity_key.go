package routing

import "github.com/cespare/xxhash/v2"

const (
	// ShortestPrefix is the length in tokens of the first prefix in an Affinity. Each next one is twice as long.
	ShortestPrefix = 512
	// prefixTokenBytes is the size of a token in a request's estimate.
	prefixTokenBytes = 4
)

// Affinity names the requests whose prompts start alike, by hashes of ever longer prefixes. A prefix that the
// prompt does not reach is 0, so the zero value asks for nothing.
type Affinity [6]uint64

// SessionAffinity is for a request that names its session or its cache key.
func SessionAffinity(tenant, session string) Affinity {
	digest := tenantDigest(tenant)
	_, _ = digest.WriteString(session)
	return Affinity{digest.Sum64()}
}

// PromptAffinity hashes the start of a prompt, whose parts are given in the order in which the model reads them.
func PromptAffinity(tenant string, parts ...[]byte) (affinity Affinity) {
	digest := tenantDigest(tenant)
	level, hashed := 0, 0
	for _, part := range parts {
		for len(part) > 0 && level < len(affinity) {
			end := ShortestPrefix * prefixTokenBytes << level
			taken := min(len(part), end-hashed)
			_, _ = digest.Write(part[:taken])
			if part, hashed = part[taken:], hashed+taken; hashed == end {
				affinity[level] = digest.Sum64()
				level++
			}
		}
	}
	return affinity
}

func tenantDigest(tenant string) (digest xxhash.Digest) {
	digest.Reset()
	_, _ = digest.WriteString(tenant)
	_, _ = digest.WriteString("\x00")
	return digest
}
