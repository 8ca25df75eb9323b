package comm

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/group"
	"github.com/tutti-go/tutti/internal/match"
)

// These are far from any real rank or tag, so that Rank()-1 on rank 0 is an error and not a wildcard.
const (
	// AnySource makes a receive take a message from any rank.
	AnySource = math.MinInt32

	// AnyTag makes a receive take a message with any tag.
	AnyTag = math.MinInt32

	// NoRank as a peer makes a send or receive do nothing, which suits the edges of a stencil.
	// Such a receive has the status {NoRank, AnyTag, 0}.
	NoRank = math.MinInt32 + 1
)

// Status describes the message that a receive took.
type Status struct {
	Source, Tag int
	Count       int // in elements
}

// Send sends src to a rank with a tag from 0 to 2³¹-1. When it returns, src may be reused.
//
// A short message is usually sent at once, but Send may wait until the message is received: two ranks
// that both send first should use [SendRecv] or [StartSend]. Cancelling it then withdraws the message.
func Send[T any](ctx context.Context, c *Comm, src []T, to, tag int) error {
	_, err := c.exchange(ctx, "send", transfer{peer: NoRank}, describe(src, to, tag), nil)
	return err
}

// Recv receives a message into the start of dst.
//
// If dst is too short the error is [ErrTruncated]. That, or a message of another element type, consumes
// the message, leaves dst as it was and breaks nothing; the status still describes the message.
// Nor does cancelling break anything, unless a message has begun to arrive and would be lost.
func Recv[T any](ctx context.Context, c *Comm, dst []T, from, tag int) (Status, error) {
	return c.exchange(ctx, "recv", describe(dst, from, tag), transfer{peer: NoRank}, nil)
}

// RecvAppend receives a message of any length, appends it to dst as append would, and returns the
// result. After an error it returns dst.
func RecvAppend[T any](ctx context.Context, c *Comm, dst []T, from, tag int) ([]T, Status, error) {
	return recvAppend(ctx, c, "recvappend", dst, describe(dst[len(dst):cap(dst)], from, tag))
}

func recvAppend[T any](ctx context.Context, c *Comm, verb string, dst []T, in transfer) ([]T, Status, error) {
	size := elem.SizeOf[T]()
	stretch := &match.Stretch{Allowed: true, Unit: size, Before: len(dst) * size}
	status, err := c.exchange(ctx, verb, in, transfer{peer: NoRank}, stretch)
	switch n, room := len(dst)+status.Count, stretch.Memory; {
	case err != nil:
		return dst, status, err
	case n <= cap(dst):
		return dst[:n], status, nil
	case size == 0:
		return make([]T, n), status, nil
	default:
		copy(room, elem.Bytes(dst))
		return elem.Slice[T](room[:cap(room)])[:n], status, nil
	}
}

// SendRecv sends and receives at once, so that ranks in a ring or a pair do not wait for each other.
// dst and src may be the same slice, at the cost of a copy, but must not overlap otherwise.
func SendRecv[T any](ctx context.Context, c *Comm, dst []T, from int, src []T, to, tag int) (Status, error) {
	in, out := describe(dst, from, tag), describe(src, to, tag)
	if from != NoRank && to != NoRank && elem.Overlap(in.data, out.data) {
		if !elem.Same(in.data, out.data) {
			return Status{}, wrap("sendrecv", errors.New("dst and src overlap without being the same slice"))
		}
		out.data = bytes.Clone(out.data)
	}
	return c.exchange(ctx, "sendrecv", in, out, nil)
}

// A transfer is one side of a message, with its type erased.
type transfer struct {
	data      []byte
	what      call.Call
	peer, tag int
	err       error // the type is not one that can be sent
}

func describe[T any](s []T, peer, tag int) transfer {
	t, err := elem.Of[T]()
	if err != nil {
		return transfer{err: err}
	}
	return transfer{data: elem.Bytes(s), what: call.New(call.Message, t, len(s), 0, 0), peer: peer, tag: tag}
}

// check says why a transfer cannot start, if so.
func (c *Comm) check(t *transfer, receiving bool) error {
	switch {
	case t.err != nil || t.peer == NoRank:
		return t.err
	case !receiving && (t.peer == AnySource || t.tag == AnyTag):
		return errors.New("AnySource and AnyTag are only for receiving: a send needs a rank and a tag")
	case (t.peer < 0 || t.peer >= c.Size()) && t.peer != AnySource:
		return fmt.Errorf("rank %d is out of range: the communicator has ranks 0 to %d", t.peer, c.Size()-1)
	case (t.tag < 0 || t.tag > math.MaxInt32) && t.tag != AnyTag:
		return fmt.Errorf("tag %d is out of range: want 0 to %d", t.tag, math.MaxInt32)
	}
	return nil
}

// admit says why a pair of transfers cannot start, if so.
func (c *Comm) admit(ctx context.Context, in, out *transfer) error {
	if c == nil {
		return group.ErrNil
	}
	if err := cmp.Or(ctx.Err(), c.group().Channel().Err()); err != nil {
		return c.group().Explain(ctx, err)
	}
	return cmp.Or(c.check(in, true), c.check(out, false))
}

var requestPairs = sync.Pool{New: func() any { return new([2]match.Request) }}

// exchange receives in and sends out, either of which may have no peer. With a stretch, which it
// updates, in may have any length.
func (c *Comm) exchange(ctx context.Context, verb string, in, out transfer, stretch *match.Stretch) (Status, error) {
	if err := c.admit(ctx, &in, &out); err != nil {
		return Status{}, wrap(verb, err)
	}
	start := c.group().Now()
	pair := requestPairs.Get().(*[2]match.Request)
	channel, recv, send := c.group().Channel(), &pair[0], &pair[1]
	if out.peer != NoRank {
		channel.Send(send, out.data, out.peer, out.tag, out.what)
	}
	status := noMessage
	var err error
	if in.peer != NoRank {
		if stretch != nil {
			recv.Stretch = *stretch
		}
		channel.Recv(recv, in.data, in.peer, in.tag, in.what)
		err = recv.Wait(ctx)
		if stretch != nil {
			*stretch, recv.Stretch = recv.Stretch, match.Stretch{}
		}
		status = statusOf(recv)
	}
	if out.peer != NoRank {
		if sendErr := send.Wait(ctx); err == nil {
			err = sendErr
		}
	}
	requestPairs.Put(pair)
	c.group().Trace(start, verb, max(status.Source, out.peer), err)
	if err != nil {
		return status, wrap(verb, c.group().Explain(ctx, err))
	}
	return status, nil
}

// noMessage is the status of a receive from [NoRank].
var noMessage = Status{Source: NoRank, Tag: AnyTag}

func statusOf(r *match.Request) Status { return Status{Source: r.Source, Tag: r.Tag, Count: r.Count} }
