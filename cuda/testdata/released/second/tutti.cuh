// One-sided operations for CUDA kernels.
//
// A kernel takes a tutti::Context and tutti::Windows as arguments, which the Go program gets from a
// cuda.Proxy. Data and signals for a peer whose memory this GPU maps are stored by the kernel itself. All
// else goes as a request through a ring in pinned memory to the proxy, which carries requests out in order.
//
// Each function is called by one thread, except put_block. Offsets and sizes are in bytes.
//
// A function returns false if the communicator has ended or an earlier request has failed. The kernel
// should then return, and the proxy's Sync says why.
//
// Programs embed what they have compiled with this file. So no field of its structs may move, and Context
// and Window, which may be parts of a program's own structs, may not grow.

#ifndef TUTTI_CUH
#define TUTTI_CUH

namespace tutti {

typedef unsigned long long u64;

enum Team { World, Local, Rail };

// A Signal is an addition to one of the peer's signals, after the data. The default is none.
struct Signal {
	int id = -1;
	u64 add = 1;
};

namespace detail {

enum Kind { Put = 1, Flush, Barrier, NoSuchSignal, Deserted };
enum { slots = 256, inlineSize = 192 };

struct Request {
	volatile u64 ticket;
	int kind, peer, dst, src, signal, team;
	u64 add, dstOffset, srcOffset, size;
	char data[inlineSize];
};

struct Ring {
	volatile u64 served, failed;
	char padding[240];
	Request requests[slots];
};

// State is in the GPU's own memory, which is much nearer than the ring.
struct State {
	u64 tickets;
	volatile u64 served; // the ring has had this many, at least
	const volatile u64 *shares;

	// Then follows for each rank: this one's share of the first of its signals, or null.
	__device__ u64 *volatile &route(int peer) { return ((u64 *volatile *)(this + 1))[peer]; }
};

} // namespace detail

// A GPU's additions to host memory are atomic only among themselves. So a signal is the sum of a word
// for the CPU and a share for each rank of the local team.
struct Context {
	detail::Ring *ring;
	detail::State *state;
	const volatile unsigned *abort; // the communicator has ended; all other ranks have left
	const volatile u64 *signals;
	int rank, size, signalCount, sharesEach;
};

struct Window {
	char *local;        // this rank's memory
	char *const *peers; // by rank: where this GPU maps the peer's, or null
	u64 size;
	int id, reserved;
};

namespace detail {

// fence leaves a remark in the PTX, by which the library knows that this module's waits count shares.
__device__ inline void fence() {
#ifdef __CUDA_ARCH__
	asm volatile("// tutti: shares");
#endif
	__threadfence_system();
}

__device__ inline bool ended(const Context &c) { return c.abort[0] | c.ring->failed; }

__device__ inline bool await(const Context &c, u64 served) {
	while ((long long)(c.ring->served - served) < 0)
		if (c.abort[0])
			return false;
	return true;
}

// begin returns the slot for a request, or null.
__device__ inline Request *begin(const Context &c, u64 *ticket, int kind) {
	u64 served = c.state->served;
	*ticket = atomicAdd(&c.state->tickets, 1ULL);
	if (*ticket - served >= slots) {
		if (!await(c, *ticket + 1 - slots))
			return nullptr;
		c.state->served = c.ring->served;
	}
	Request *r = &c.ring->requests[*ticket % slots];
	r->kind = kind;
	return r;
}

__device__ inline void submit(Request *r, u64 ticket) {
	fence();
	r->ticket = ticket + 1;
}

__device__ inline bool call(const Context &c, int kind, int team, int id) {
	u64 ticket;
	Request *r = begin(c, &ticket, kind);
	if (!r)
		return false;
	r->team = team;
	r->signal = id;
	submit(r, ticket);
	bool served = await(c, ticket + 1);
	fence();
	return served && !ended(c);
}

__device__ inline void copy(char *dst, const char *src, u64 size, unsigned first, unsigned step) {
	u64 words = ((u64)dst | (u64)src) % 8 ? 0 : size / 8;
	for (u64 i = first; i < words; i += step)
		((u64 *)dst)[i] = ((const u64 *)src)[i];
	for (u64 i = words * 8 + first; i < size; i += step)
		dst[i] = src[i];
}

// request asks the proxy for a put. data, if not null, is the source, and fits the request.
__device__ inline bool request(const Context &c, int peer, int dst, u64 dstOffset, int src, u64 srcOffset, const char *data, u64 size, Signal then) {
	u64 ticket;
	Request *r = begin(c, &ticket, Put);
	if (!r)
		return false;
	if (0 <= peer && peer < c.size)
		c.state->route(peer) = nullptr; // or a later signal could overtake this
	r->peer = peer;
	r->dst = dst;
	r->src = data ? -1 : src;
	r->signal = then.id;
	r->add = then.add;
	r->dstOffset = dstOffset;
	r->srcOffset = srcOffset;
	r->size = size;
	if (data)
		copy(r->data, data, size, 0, 1);
	submit(r, ticket);
	return true;
}

// reached loads several shares before it looks at any, so that they cross the bus together.
__device__ inline bool reached(const Context &c, int id, const volatile u64 *share, u64 least) {
	u64 word = c.signals[id], sum = 0;
	for (int left = c.sharesEach; left > 0; left -= 4, share += 4) {
		u64 s0 = share[0], s1 = left > 1 ? share[1] : 0, s2 = left > 2 ? share[2] : 0, s3 = left > 3 ? share[3] : 0;
		sum += s0 + s1 + s2 + s3;
	}
	return (long long)(word + sum - least) >= 0;
}

__device__ inline bool within(const Window &w, u64 offset, u64 size) { return offset <= w.size && size <= w.size - offset; }

// mapped returns where a put's bytes go, or null if the proxy must take it, if only to refuse it.
__device__ inline char *mapped(const Context &c, int peer, const Window &w, u64 offset, u64 size) {
	return 0 <= peer && peer < c.size && within(w, offset, size) && w.peers[peer] ? w.peers[peer] + offset : nullptr;
}

} // namespace detail

// signal adds to a peer's signal, after this thread's earlier puts to that peer.
__device__ inline bool signal(const Context &c, int peer, Signal s) {
	if (s.id < 0)
		return true;
	u64 *share = 0 <= peer && peer < c.size && s.id < c.signalCount ? c.state->route(peer) : nullptr;
	if (!share)
		return detail::request(c, peer, 0, 0, 0, 0, nullptr, 0, s);
	if (detail::ended(c))
		return false;
	detail::fence();
#if __CUDA_ARCH__ >= 600
	atomicAdd_system(share + s.id * c.sharesEach, s.add);
#else
	atomicAdd(share + s.id * c.sharesEach, s.add);
#endif
	return true;
}

namespace detail {

__device__ inline bool put(const Context &c, int peer, const Window &dst, u64 dstOffset, const Window &src, u64 srcOffset, u64 size, Signal then, bool block) {
	unsigned thread = block ? (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x : 0;
	bool valid = within(src, srcOffset, size);
	char *to = valid ? mapped(c, peer, dst, dstOffset, size) : nullptr;
	if (block)
		__syncthreads();
	if (to)
		copy(to, src.local + srcOffset, size, thread, block ? blockDim.x * blockDim.y * blockDim.z : 1);
	if (block) {
		fence();
		__syncthreads();
	}
	if (thread != 0)
		return true;
	if (to)
		return signal(c, peer, then);
	return request(c, peer, dst.id, dstOffset, src.id, srcOffset, valid && size <= inlineSize ? src.local + srcOffset : nullptr, size, then);
}

} // namespace detail

// put copies from a window here to one on a peer. The source is borrowed until a flush.
__device__ inline bool put(const Context &c, int peer, const Window &dst, u64 dstOffset, const Window &src, u64 srcOffset, u64 size, Signal then = {}) {
	return detail::put(c, peer, dst, dstOffset, src, srcOffset, size, then, false);
}

// put_block is put for all threads of a block, which call it with the same arguments and share the
// copying. It includes what any of them has written before. Only the first thread can get false.
__device__ inline bool put_block(const Context &c, int peer, const Window &dst, u64 dstOffset, const Window &src, u64 srcOffset, u64 size, Signal then = {}) {
	return detail::put(c, peer, dst, dstOffset, src, srcOffset, size, then, true);
}

// put_value is put for one value, and borrows nothing.
template <typename T> __device__ bool put_value(const Context &c, int peer, const Window &dst, u64 dstOffset, T value, Signal then = {}) {
	static_assert(sizeof(T) <= detail::inlineSize, "the value is too large");
	char *to = detail::mapped(c, peer, dst, dstOffset, sizeof(T));
	if (!to)
		return detail::request(c, peer, dst.id, dstOffset, 0, 0, (const char *)&value, sizeof(T), then);
	detail::copy(to, (const char *)&value, sizeof(T), 0, 1);
	return signal(c, peer, then);
}

// wait waits until a signal of this rank has reached least, modulo 2^64. Read what it vouches for
// through a volatile pointer if this kernel has read the same bytes before, since caches are not told.
__device__ inline bool wait(const Context &c, int id, u64 least) {
	if (id < 0 || id >= c.signalCount)
		return detail::call(c, detail::NoSuchSignal, 0, id);
	const volatile u64 *shares = c.sharesEach ? c.state->shares + id * c.sharesEach : nullptr;
	for (unsigned spins = 1; !detail::reached(c, id, shares, least); spins++) {
		if (spins % 64 == 0 && (c.abort[1] || detail::ended(c)) && !detail::reached(c, id, shares, least))
			return detail::call(c, detail::Deserted, 0, id);
	}
	detail::fence();
	return true;
}

// flush waits until this thread's earlier puts are visible at their targets.
__device__ inline bool flush(const Context &c) { return detail::call(c, detail::Flush, 0, 0); }

// barrier flushes, and waits until a thread on every rank of the team has called it with the same id.
__device__ inline bool barrier(const Context &c, Team team, int id) { return detail::call(c, detail::Barrier, team, id); }

} // namespace tutti

#endif
