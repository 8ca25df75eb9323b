package match

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tutti-go/tutti/transport"
)

// A collective that is setting up meets the lane before it looks at its channel. With an error that it
// did not know for a peer's, it would report that and name no rank.
func TestTheLaneToADeadRankEndsAsLost(t *testing.T) {
	m, c := openInVoid(t)
	c.Watch(1)
	m.engine.Lock()
	m.Died(1, errors.New("process exited"))
	m.engine.Unlock()
	_, err := m.engine.Unpack(1, nil)
	assert.ErrorIs(t, err, transport.ErrLost)
	assert.EqualError(t, c.Err(), "rank 1 on host failed: process exited")
}
