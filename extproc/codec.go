package extproc

import (
	"math/bits"
	"sync"

	"google.golang.org/grpc/encoding"
	protocodec "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
)

// codec reads ext_proc messages in place and writes them directly, which halves the CPU that the generated
// types take. Every other message goes to the usual codec.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(protocodec.Name)} }

func (c codec) Marshal(v any) (mem.BufferSlice, error) {
	if out, ours := v.(*outbound); ours {
		return mem.BufferSlice{out.finish()}, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c codec) Unmarshal(data mem.BufferSlice, v any) error {
	if in, ours := v.(*inbound); ours {
		return in.decode(data.MaterializeToBuffer(buffers))
	}
	return c.CodecV2.Unmarshal(data, v)
}

// Larger buffers are rare, and keeping them would hold on to a burst's memory.
const largestPooledBits = 22

// bufferPool hands out buffers by powers of two. Unlike gRPC's own, it does not zero them first.
type bufferPool [largestPooledBits + 1]sync.Pool

var buffers = new(bufferPool)

func (p *bufferPool) Get(length int) *[]byte {
	class := bits.Len(uint(max(length, 1) - 1))
	if class > largestPooledBits {
		return new(make([]byte, length))
	}
	if buffer, reused := p[class].Get().(*[]byte); reused {
		*buffer = (*buffer)[:length]
		return buffer
	}
	return new(make([]byte, length, 1<<class))
}

func (p *bufferPool) Put(buffer *[]byte) {
	if class := bits.Len(uint(cap(*buffer))) - 1; class >= 0 && class <= largestPooledBits {
		p[class].Put(buffer)
	}
}
