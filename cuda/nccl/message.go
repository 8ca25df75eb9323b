package nccl

import (
	"context"

	"github.com/tutti-go/tutti/internal/onesided/device"
	"github.com/tutti-go/tutti/internal/sys/libnccl"
)

// Exchange implements [device.Member].
func (m *member) Exchange(ctx context.Context, in, out *device.Message) error {
	return device.Both(ctx, in, out, m.move)
}

// move carries out one side of a message, through NCCL if both sides can.
func (m *member) move(ctx context.Context, msg *device.Message) error {
	stream, ok := m.streamOf(ctx)
	msg.Note = ok && msg.Peer != m.comm.Rank() && msg.Buffer.Len() > 0 && m.holds(msg.Buffer)
	if err := msg.Agree(ctx); err != nil {
		return err
	}
	switch {
	case !msg.Note && msg.Sending:
		return m.Member.Exchange(ctx, nil, msg)
	case !msg.Note:
		return m.Member.Exchange(ctx, msg, nil)
	}
	m.calls.RLock()
	defer m.calls.RUnlock()
	err := m.nccl.turn.takeForMessage(ctx, msg, m.comm.Rank())
	if err == nil {
		err = m.nccl.run(ctx, stream, 1, func(n *libnccl.Comm, _ int) error {
			if msg.Sending {
				return n.Send(msg.Buffer.Bytes(), msg.Peer, uintptr(stream.Stream))
			}
			return n.Recv(msg.Buffer.Bytes(), msg.Peer, uintptr(stream.Stream))
		})
	}
	if err == nil {
		return nil
	}
	defer m.nccl.halt()
	return msg.GiveUp(ctx, m.nccl.cause(ctx, err))
}
