package reduce

import "time"

// A Courier copies to memory that another core has read, and is about to read again.
//
// Between cores that share a cache, ordinary stores are almost twice as fast for that as stores that
// bypass it. Between chiplets or sockets it is the other way round. A virtual machine does not say
// which is the case, and threads move, so a courier times one copy of each kind now and then.
//
// The zero Courier is ready for use, by one goroutine at a time.
type Courier struct {
	streaming bool
	copies    uint
	usual     float64 // the time for a byte of the last copy that was timed the usual way
	doubts    int     // trials in a row that the other way has won
}

const (
	leastTimed = 6 << 10 // shorter copies say too little
	trialEvery = 32      // copies

	// streamPenalty stands for the reader's part: what has bypassed the cache comes from memory.
	streamPenalty = 1.4
)

// Copy copies as much as fits, and returns how much that is. dst and src must not overlap.
func (c *Courier) Copy(dst, src []byte) int {
	n := min(len(dst), len(src))
	switch {
	case n < 2<<10:
		return copy(dst, src)
	case n < leastTimed:
		carry(dst, src, c.streaming)
		return n
	}
	switch c.copies++; c.copies % trialEvery {
	case 0:
		c.usual = timeCarry(dst[:n], src, c.streaming)
	case 1:
		c.judge(timeCarry(dst[:n], src, !c.streaming))
	default:
		carry(dst, src, c.streaming)
	}
	return n
}

// judge changes ways when the other has won twice, since any one copy may have been interrupted.
func (c *Courier) judge(other float64) {
	if c.doubts++; other >= c.usual {
		c.doubts = 0
	} else if c.doubts == 2 {
		c.streaming, c.doubts = !c.streaming, 0
	}
}

func carry(dst, src []byte, streaming bool) {
	if streaming {
		Stream(dst, src)
	} else {
		Copy(dst, src)
	}
}

func timeCarry(dst, src []byte, streaming bool) float64 {
	start := time.Now()
	carry(dst, src, streaming)
	cost := float64(time.Since(start)) / float64(len(dst))
	if streaming {
		cost *= streamPenalty
	}
	return cost
}
