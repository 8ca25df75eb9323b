package member

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var farewell = []Notice{{Farewell: true}}

func TestARankThatLeavesAsItIsDialledIsNotDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sites := openSites(t, 2)
		stayer, leaver := sites[0], sites[1]
		stayer.connect = func(context.Context, net.Conn, func()) error {
			defer leaver.hangUp() // its listener had accepted the call, and not yet passed it on
			return leaver.Close()
		}
		stayer.Monitor(leaver.rank)
		assert.Equal(t, farewell, stayer.heard())
	})
}

func TestARankThatLeavesAsItDialsIsNotDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sites := openSites(t, 2)
		stayer, leaver := sites[0], sites[1]
		leaver.connect = func(ctx context.Context, near net.Conn, admit func()) error {
			admit()
			<-ctx.Done() // before it has read that it is accepted
			near.Close()
			return ctx.Err()
		}
		leaver.Monitor(stayer.rank)
		synctest.Wait()
		require.NoError(t, leaver.Close())
		assert.Equal(t, farewell, stayer.heard())
	})
}

func TestARankThatIsSlowToSayFarewellIsNotDead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sites := openSites(t, 2)
		require.NoError(t, sites[0].Connect(t.Context(), false))
		synctest.Wait()
		sites[1].slowDown(10 * time.Second)
		require.NoError(t, sites[1].Close())
		assert.Equal(t, farewell, sites[0].heard())
	})
}

func TestARankThatHangsUpRightAfterConnectingIsDead(t *testing.T) {
	for victim := range 2 {
		synctest.Test(t, func(t *testing.T) {
			sites := openSites(t, 2)
			sites[victim].slowDown(time.Second)
			require.NoError(t, sites[0].Connect(t.Context(), false))
			sites[victim].hangUp()
			assert.Equal(t, []Notice{{Died: &Death{Rank: victim, Reason: "process exited", Exited: true}}}, sites[1-victim].heard())
		})
	}
}

func TestALetterOutlivesALinkThatNeverOpened(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sites := openSites(t, 2)
		sites[0].connect = func(context.Context, net.Conn, func()) error {
			sites[0].connect = nil
			return sites[1].conns[0].Close()
		}
		sites[0].Send(1, Letter{Round: 7})
		assert.Equal(t, []Notice{{Letter: &Letter{Round: 7}}}, sites[1].heard())
		assert.Empty(t, sites[0].heard())
	})
}
