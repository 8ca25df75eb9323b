package comm

import (
	"context"

	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/match"
	"github.com/tutti-go/tutti/internal/value"
)

// SendValue sends any value that encoding/gob can encode, such as a string, a map or a struct with
// pointers, to a rank that calls [RecvValue]. It is much slower than [Send].
func SendValue[T any](ctx context.Context, c *Comm, v T, to, tag int) error {
	b, err := value.Encode(v)
	out := describeValue(b, to, tag)
	out.err = err
	return c.exchange(ctx, "sendvalue", nil, out)
}

// RecvValue receives what [SendValue] sent. Any other message, or a value that gob cannot decode as
// a T, is an error that consumes the message and breaks nothing. The status counts one element.
func RecvValue[T any](ctx context.Context, c *Comm, from, tag int) (v T, status Status, err error) {
	b, status, err := recvAppend[byte](ctx, c, "recvvalue", nil, describeValue(nil, from, tag))
	if err != nil || from == NoRank {
		return v, status, err
	}
	status.Count = 1
	v, err = value.Decode[T](b)
	return v, status, wrap("recvvalue", err)
}

func describeValue(b []byte, peer, tag int) *transfer {
	return &transfer{Side: match.Side{Data: b, What: call.New(call.Message, elem.Value, len(b), 0, 0), Peer: peer, Tag: tag}}
}
