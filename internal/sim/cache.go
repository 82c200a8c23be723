package sim

import (
	"container/list"
	"slices"
)

// prefixCache holds blocks of prompts, and drops the one least recently used.
type prefixCache struct {
	room   int
	order  list.List
	blocks map[uint64]*list.Element
}

func newPrefixCache(tokens int) *prefixCache {
	return &prefixCache{room: tokens / BlockTokens, blocks: map[uint64]*list.Element{}}
}

// read returns how many of the prompt's tokens were cached, and caches all of them.
func (c *prefixCache) read(request *Request) (cached int) {
	if c.room == 0 {
		return 0
	}
	for _, block := range request.Blocks {
		if c.blocks[block] == nil {
			break
		}
		cached += BlockTokens
	}
	// A prompt's end goes first, since it is of no use without its start.
	for _, block := range slices.Backward(request.Blocks) {
		if held := c.blocks[block]; held != nil {
			c.order.MoveToFront(held)
			continue
		}
		if c.blocks[block] = c.order.PushFront(block); c.order.Len() > c.room {
			delete(c.blocks, c.order.Remove(c.order.Back()).(uint64))
		}
	}
	return min(cached, request.Prompt)
}

// SharedCacheHitRate is the share of prompt tokens that one cache in front of every backend would have held,
// among the requests after the warm-up. It is the mark for routing by affinity.
func SharedCacheHitRate(setup *Setup) float64 {
	size, hits, total := 0, 0, 0
	for _, backend := range setup.Backends {
		size += backend.CacheTokens
	}
	cache := newPrefixCache(size)
	for i := range setup.Requests {
		request := &setup.Requests[i]
		if cached := cache.read(request); request.At >= setup.WarmUp {
			hits, total = hits+cached, total+request.Prompt
		}
	}
	return ratio(hits, total)
}
