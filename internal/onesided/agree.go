package onesided

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/fault"
)

// A step is one collective function of the API, which may take several exchanges.
type step struct {
	*Hub
	kind call.Kind
}

// A card is what a rank says in an exchange.
type card[T any] struct {
	Failure string `json:",omitempty"`
	Value   T
}

// exchange gives this rank's value or failure, and returns every rank's value, or on all ranks a
// failure: its own on a rank that has one, and otherwise that of the first rank that has.
// Such a failure leaves the communicator whole.
func exchange[T any](ctx context.Context, s step, mine T, failure error) (values []T, number int, err error) {
	own := card[T]{Value: mine}
	if failure != nil {
		own.Failure = failure.Error()
	}
	encoded, _ := json.Marshal(own) // numbers, strings and bytes always encode
	cards, number, err := s.group.Exchange(ctx, s.kind, encoded)
	switch {
	case failure != nil && err != nil:
		return nil, 0, fmt.Errorf("%w (and %w)", failure, err)
	case failure != nil || err != nil:
		return nil, 0, cmp.Or(failure, err)
	}
	values = make([]T, len(cards))
	for rank, b := range cards {
		var theirs card[T]
		if err := json.Unmarshal(b, &theirs); err != nil {
			return nil, 0, s.channel.Blame(rank, fmt.Errorf("it is at another step of setting up: %w", err))
		}
		if theirs.Failure != "" {
			return nil, 0, s.channel.Blame(rank, errors.New(theirs.Failure))
		}
		values[rank] = theirs.Value
	}
	return values, number, nil
}

// agree returns an error on all ranks if any has failed.
func (s step) agree(ctx context.Context, failure error) error {
	_, _, err := exchange(ctx, s, false, failure)
	return err
}

// begin checks that no rank refuses its arguments, and that all have the same, which what describes.
func (s step) begin(ctx context.Context, what string, refusal error) error {
	calls, number, err := exchange(ctx, s, what, refusal)
	for rank, theirs := range calls {
		if theirs != calls[0] {
			return fault.Mismatch(number, 0, calls[0], rank, theirs)
		}
	}
	return err
}

// broken reports whether the communicator can take no more steps.
func (s step) broken() bool { return s.channel.Err() != nil }
