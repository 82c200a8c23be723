package rpc

import (
	"math/bits"
	"sync"
)

// Buffer holds one message.
type Buffer struct{ Bytes []byte }

// Larger buffers are rare, and keeping them would hold on to a burst's memory.
const largestPooledBits = 22

// pools hold buffers by powers of two.
var pools [largestPooledBits + 1]sync.Pool

// NewBuffer returns an empty buffer with room for size bytes.
func NewBuffer(size int) *Buffer {
	class := bits.Len(uint(max(size, 1) - 1))
	if class > largestPooledBits {
		return &Buffer{make([]byte, 0, size)}
	}
	if buffer, reused := pools[class].Get().(*Buffer); reused {
		return buffer
	}
	return &Buffer{make([]byte, 0, 1<<class)}
}

// Recycle ends every use of the buffer, which may be nil.
func (b *Buffer) Recycle() {
	if b == nil {
		return
	}
	if class := bits.Len(uint(cap(b.Bytes))) - 1; class >= 0 && class <= largestPooledBits {
		b.Bytes = b.Bytes[:0]
		pools[class].Put(b)
	}
}
