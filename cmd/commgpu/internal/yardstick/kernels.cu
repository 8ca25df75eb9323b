#include "../../../../cuda/include/tutti.cuh"

using tutti::u64;

extern "C" __global__ void empty() {}

// pingpong plays the rounds after first with the other of two ranks. Each puts the round's number.
extern "C" __global__ void pingpong(tutti::Context c, tutti::Window w, u64 first, u64 rounds) {
	for (u64 round = first + 1; round <= first + rounds; round++) {
		for (int turn = 0; turn < 2; turn++) {
			bool ok = turn == c.rank ? tutti::put_value(c, 1 - c.rank, w, 0, round, {0, 1}) : tutti::wait(c, 0, round);
			if (!ok)
				return;
		}
	}
}
