package gpucomm

import (
	"cmp"
	"context"
	"slices"

	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/mem/raw"
	"github.com/tutti-go/tutti/internal/onesided/device"
	"github.com/tutti-go/tutti/memory"
)

const (
	packedSize = 16 << 20 // bytes in a batch of packed buffers
	aloneSize  = 4 << 20  // from here on, copying a buffer twice costs as much as a call of its own
)

// allReduceMany reduces each long buffer by itself, and the short ones in batches: a kernel packs a batch into one
// buffer, the ranks reduce that, and a kernel unpacks it. The batches depend only on the lengths, which all ranks
// have alike.
func (m *Member) allReduceMany(ctx context.Context, c *device.Collective, s Stream, ordered bool) error {
	if err := m.agree(ctx, c); err != nil {
		return err
	}
	for rest := c.Dsts; len(rest) > 0; {
		n, size := nextBatch(rest)
		batch := rest[:n]
		rest = rest[n:]
		whole := device.Collective{Kind: call.AllReduce, Type: c.Type, Unit: c.Unit, Op: c.Op, Dst: batch[0], Src: batch[0]}
		if n > 1 {
			if err := m.pack(ctx, batch, s, ordered, false); err != nil {
				return m.fail(ctx, c, err)
			}
			whole.Dst = m.packed.First(size)
			whole.Src = whole.Dst
		}
		if err := m.runByLeaders(ctx, &whole, s, ordered); err != nil {
			return err
		}
		if n > 1 {
			if err := m.pack(ctx, batch, s, ordered, true); err != nil {
				return m.fail(ctx, c, err)
			}
		}
	}
	return nil
}

// nextBatch returns how many of the first buffers are reduced together, and their bytes.
func nextBatch(buffers []raw.Buffer) (n, size int) {
	for _, b := range buffers {
		if b.Len() >= aloneSize || size+b.Len() > packedSize {
			break
		}
		n++
		size += b.Len()
	}
	if n == 0 {
		return 1, buffers[0].Len()
	}
	return n, size
}

// pack copies a batch into m.packed, or else back. If the call is ordered and a kernel can do that, it only queues it.
func (m *Member) pack(ctx context.Context, batch []raw.Buffer, s Stream, ordered, back bool) error {
	if m.packed.Len() == 0 {
		block, err := m.gpu.Alloc(packedSize)
		if err != nil {
			return err
		}
		m.packed = raw.In(block, false)
	}
	byKernel := !slices.ContainsFunc(batch, func(b raw.Buffer) bool { return !m.holds(b) })
	if !ordered || !byKernel {
		if err := cmp.Or(m.await(ctx, s.Done), m.drain(ctx)); err != nil {
			return err
		}
	}
	if !byKernel {
		src := memory.Buffer[byte](raw.Join(batch))
		dst := memory.Buffer[byte](m.packed.First(src.Len()))
		if back {
			dst, src = src, dst
		}
		return memory.Copy(ctx, dst, src)
	}

	m.list.Reset()
	next := elem.Address(m.packed.Bytes())
	for _, b := range batch {
		if b.Len() == 0 {
			continue
		}
		dst, src := next, elem.Address(b.Bytes())
		if back {
			dst, src = src, dst
		}
		m.list.Add(dst, src, uintptr(b.Len()))
		next += uintptr(b.Len())
	}
	if !ordered {
		return m.gpu.Do(func() error { return cmp.Or(m.gpu.Kernels.Copy(s.Stream, &m.list, 0), s.Sync()) })
	}
	m.ordered = true
	return m.caller.Queue(ctx, m.gpu, func() error { // the last call, on whichever stream, may still be using m.packed
		return cmp.Or(s.WaitFor(m.last), m.gpu.Kernels.Copy(s.Stream, &m.list, 0), m.last.Record(s.Stream))
	})
}
