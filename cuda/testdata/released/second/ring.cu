// ring.ptx was made of this file and the header beside it, the first with shares. Never compile it again:
// it stands for the kernels that programs have embedded. Only the fake driver runs the source.

#include "tutti.cuh"

using tutti::u64;

// relay passes a token around the ranks, and adds one to it at each hop. It runs as one thread.
//
// Signal 0 counts the tokens that have arrived. There is only one token, so no put can overtake the
// reading of the one before.
extern "C" __global__ void relay(tutti::Context c, tutti::Window inbox, u64 laps) {
	const volatile u64 *token = (u64 *)inbox.local;
	int next = (c.rank + 1) % c.size;
	for (u64 lap = 1; lap <= laps; lap++) {
		u64 arrivals = c.rank == 0 ? lap - 1 : lap; // rank 0 starts with the token
		if (!tutti::wait(c, 0, arrivals) || !tutti::put_value(c, next, inbox, 0, *token + 1, tutti::Signal{0, 1}))
			return;
	}
	tutti::wait(c, 0, laps);
}
