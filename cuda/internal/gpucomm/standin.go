package gpucomm

import (
	"cmp"
	"context"

	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/mem/raw"
	"github.com/tutti-go/tutti/internal/onesided/device"
)

// CUDA IPC cannot share the memory of a pool, or memory that is mapped in parts, and frameworks' tensors are often
// such. Their rank gives the leaders a stand-in instead: memory of its GPU that it copies the source to before the
// call, and the result from afterwards. It keeps that for later calls. A leader needs none for a destination
// that only its own kernel writes.

// standIn queues the copy of a call's source to the stand-in, and returns the buffers that take the place of the
// call's. They are empty if the GPU has no room.
func (m *Member) standIn(ctx context.Context, c *device.Collective, s driver.Stream) (dst, src raw.Buffer, err error) {
	const alignment = 256
	to, from := c.Dst.Bytes(), c.Src.Bytes()
	ownDst, _ := m.usesAlone(c)
	keepsDst := ownDst && c.Kind != call.Broadcast // whose one buffer is also its source
	if keepsDst {
		to = nil
	}
	dstAt, srcAt := (len(from)+alignment-1)/alignment*alignment, 0
	if elem.Overlap(to, from) { // one lies within the other
		first := min(elem.Address(to), elem.Address(from))
		dstAt = int(elem.Address(to) - first)
		srcAt = int(elem.Address(from) - first)
	}
	if err := m.growSpare(ctx, max(dstAt+len(to), srcAt+len(from))); err != nil || m.spare.Len() == 0 {
		return dst, src, err
	}
	dst, src = c.Dst, m.spare.Part(srcAt, len(from))
	if !keepsDst {
		dst = m.spare.Part(dstAt, len(to))
		m.result = dst.Bytes()
	}
	if c.Kind == call.Broadcast && c.Root != m.comm.Rank() {
		return dst, src, nil
	}
	return dst, src, m.queueCopy(ctx, s, src.Bytes(), from)
}

// growSpare makes m.spare at least so large, or else empty.
func (m *Member) growSpare(ctx context.Context, size int) error {
	if m.spare.Len() >= size {
		return nil
	}
	if block := m.spare.Block(); block != nil {
		if err := m.drain(ctx); err != nil {
			return err
		}
		m.spare = raw.Buffer{}
		if err := block.Free(); err != nil {
			return err
		}
	}
	if block, err := m.gpu.Alloc(size + size/8); err == nil { // with room for a call that is a little longer
		m.spare = raw.In(block, false)
	}
	return nil
}

// copyBack queues the copy of the result from the stand-in, if the call has one. Unless the call is
// ordered, it waits for that.
func (m *Member) copyBack(ctx context.Context, c *device.Collective, s driver.Stream, ordered bool) error {
	if len(m.result) == 0 || c.Kind == call.Broadcast && c.Root == m.comm.Rank() {
		return nil
	}
	if err := m.queueCopy(ctx, s, c.Dst.Bytes(), m.result); err != nil || ordered {
		return err
	}
	return m.gpu.Do(s.Sync)
}

// queueCopy queues a copy after the member's earlier work.
func (m *Member) queueCopy(ctx context.Context, s driver.Stream, dst, src []byte) error {
	m.ordered = true
	return m.caller.Queue(ctx, m.gpu, func() error { return cmp.Or(s.WaitFor(m.last), s.Copy(dst, src), m.last.Record(s)) })
}
