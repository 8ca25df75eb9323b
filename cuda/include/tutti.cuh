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

// A Pair crosses the bus by one access, which from compute capability 7.0 on cannot be torn.
struct alignas(16) Pair {
	u64 low, high;
};

// A Sector has one pair, since two loads from the same 32 bytes would cross one after the other.
struct alignas(32) Sector : Pair {};

struct Inbox {
	volatile u64 status;
	volatile unsigned receipt;
	char padding[116];
	Sector to, data, signal, unused;
	Sector body[inlineSize / sizeof(Pair)];
};

struct Ring {
	volatile u64 served, failed;
	char padding[240];
	Request requests[slots];
	Pair postcards[slots][4]; // a ticket has either a request or one of these
	Inbox inbox;
};

// State is in the GPU's own memory, which is much nearer than the ring.
struct State {
	u64 tickets;
	volatile u64 served; // the ring has had this many, at least
	const u64 *zeros;    // which earlier versions of this file add to a signal

	// Then follows for each rank: this one's share of the first of its signals, or null.
	__device__ u64 *volatile &route(int peer) { return ((u64 *volatile *)(this + 1))[peer]; }
};

// An Annex follows the routes.
struct Annex {
	const volatile u64 *words, *shares; // of the signals
	u64 baton;                          // the inbox's status; odd while a listener has it
	u64 scratch[inlineSize / 8];
};

} // namespace detail

// A GPU's additions to host memory are atomic only among themselves. So a signal is the sum of a word
// for the CPU and a share for each rank of the local team.
struct Context {
	detail::Ring *ring;
	detail::State *state;
	const volatile unsigned *abort; // the communicator has ended; all other ranks have left
	const volatile u64 *signals;    // the words; where there are shares, sums that lag behind
	int rank, size, signalCount, sharesEach;
};

struct Window {
	char *local;        // this rank's memory
	char *const *peers; // by rank: where this GPU maps the peer's, or null
	u64 size;
	int id, reserved;
};

namespace detail {

// fence leaves a remark in the PTX, by which the library knows that this module does not wait for sums.
__device__ inline void fence() {
#ifdef __CUDA_ARCH__
	asm volatile("// tutti: annex");
#endif
	__threadfence_system();
}

// Older GPUs may tear a pair, and let the rest of a warp hold up one of its threads. So they use neither
// postcards nor letters.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
constexpr bool modern = false;
#else
constexpr bool modern = true;
#endif

__device__ inline Pair load(const Pair &from) {
	Pair p;
#ifdef __CUDA_ARCH__
	asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];" : "=l"(p.low), "=l"(p.high) : "l"(&from) : "memory");
#else
	p.high = *(const volatile u64 *)&from.high;
	__threadfence();
	p.low = *(const volatile u64 *)&from.low;
#endif
	return p;
}

__device__ inline void store(Pair &to, Pair p) {
#ifdef __CUDA_ARCH__
	asm volatile("st.volatile.v2.u64 [%0], {%1, %2};" : : "l"(&to), "l"(p.low), "l"(p.high) : "memory");
#else
	*(volatile u64 *)&to.low = p.low;
	__threadfence();
	*(volatile u64 *)&to.high = p.high;
#endif
}

__device__ inline Annex *annex(const Context &c) { return (Annex *)&c.state->route(c.size); }

__device__ inline bool ended(const Context &c) { return c.abort[0] | c.ring->failed; }

__device__ inline bool await(const Context &c, u64 served) {
	while ((long long)(c.ring->served - served) < 0)
		if (c.abort[0])
			return false;
	return true;
}

// claim takes the next ticket, and waits until its slot is free.
__device__ inline bool claim(const Context &c, u64 *ticket) {
	u64 served = c.state->served;
	*ticket = atomicAdd(&c.state->tickets, 1ULL);
	if (*ticket - served >= slots) {
		if (!await(c, *ticket + 1 - slots))
			return false;
		c.state->served = c.ring->served;
	}
	return true;
}

// begin returns the slot for a request, or null.
__device__ inline Request *begin(const Context &c, u64 *ticket, int kind) {
	if (!claim(c, ticket))
		return nullptr;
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

// isNear reports whether a signal to a peer may have to vouch for this GPU's stores to that peer's memory.
__device__ inline bool isNear(const Context &c, int peer) { return c.sharesEach ? peer / c.sharesEach == c.rank / c.sharesEach : peer == c.rank; }

// post is request for a put of at most a word, to a peer that is not near. No order among its stores
// matters, and all that it vouches for is in this GPU, so the cheaper fence will do.
__device__ inline bool post(const Context &c, int peer, int dst, u64 dstOffset, const char *data, unsigned size, Signal then) {
	u64 word = 0, ticket;
	for (unsigned i = 0; i < size; i++)
		word |= (u64)(unsigned char)data[i] << 8 * i;
	if (!claim(c, &ticket))
		return false;
	Pair *card = c.ring->postcards[ticket % slots];
	u64 stamp = (2 * ticket + 1) << 32;
	__threadfence();
	store(card[0], {word, stamp | size});
	store(card[1], {dstOffset, stamp | (unsigned)dst});
	store(card[2], {then.add, stamp | (unsigned)then.id});
	store(card[3], {0, stamp | (unsigned)peer});
	return true;
}

// request asks the proxy for a put. data, if not null, is the source, and fits the request.
__device__ inline bool request(const Context &c, int peer, int dst, u64 dstOffset, int src, u64 srcOffset, const char *data, u64 size, Signal then) {
	if (modern && (size == 0 || (data && size <= 8)) && !isNear(c, peer))
		return post(c, peer, dst, dstOffset, data, size, then);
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

// sum loads several shares before it looks at any, so that they cross the bus together.
__device__ inline u64 sum(const volatile u64 *share, int n) {
	u64 total = 0;
#pragma unroll 1
	for (; n > 0; n -= 4, share += 4) {
		u64 s0 = share[0], s1 = n > 1 ? share[1] : 0, s2 = n > 2 ? share[2] : 0, s3 = n > 3 ? share[3] : 0;
		total += s0 + s1 + s2 + s3;
	}
	return total;
}

__device__ inline bool reached(u64 value, u64 least) { return (long long)(value - least) >= 0; }

// A Letter is a short put from the network. Each pair ends with the turn that it is meant for.
struct Letter {
	Pair to;     // the address, and the size
	Pair data;   // if they fit a word
	Pair signal; // what the CPU's word will be, and which signal's that is

	__device__ bool isFor(unsigned turn) const { return (to.high >> 32 == turn) & (data.high >> 32 == turn) & (signal.high >> 32 == turn); }
	__device__ bool raises(int id) const { return (int)signal.high == id; }
};

// A Listener is a waiting thread that lands letters, several times as fast as the driver would.
// A context has one at a time. The protocol is described with the other side, in Tutti's inbox.go.
class Listener {
public:
	__device__ explicit Listener(const Context &c) : inbox(&c.ring->inbox), own(annex(c)) {}

	__device__ bool listening() const { return turn % 2; }

	// start makes this thread the listener, unless there is one.
	__device__ void start() {
		u64 old = modern ? atomicOr(&own->baton, 1ULL) : 1;
		if (old % 2 == 0) {
			turn = (unsigned)old + 1, landed = old >> 32;
			inbox->status = status();
		}
	}

	__device__ Letter peek() const { return {load(inbox->to), load(inbox->data), load(inbox->signal)}; }

	__device__ bool has(const Letter &letter) const { return listening() && letter.isFor(turn); }

	// land stores a letter's bytes. With last, it stops listening too.
	__device__ void land(const Letter &letter, bool last) {
		unpack((char *)letter.to.low, (unsigned)letter.to.high, letter.data.low);
		landed++;
		advance(last ? 1 : 2);
		inbox->receipt = landed;
	}

	__device__ void stop() {
		if (listening())
			advance(1);
	}

private:
	__device__ u64 status() const { return (u64)landed << 32 | turn; }

	// advance ends a turn. Its fence takes a letter's bytes to the cache through which everything reads
	// this GPU's memory, and has this thread read from there what the driver has landed before.
	__device__ void advance(unsigned turns) {
		turn += turns;
		inbox->status = status();
		__threadfence();
		if (!listening())
			*(volatile u64 *)&own->baton = status();
	}

	__device__ void unpack(char *dst, unsigned size, u64 word) {
		if (size == 8 && (u64)dst % 8 == 0) {
			*(u64 *)dst = word;
			return;
		}
		own->scratch[0] = word;
		if (size > 8) {
			fence();
#pragma unroll 1
			for (unsigned i = 0; i * sizeof(Pair) < size; i += 2) { // more at a time would cost every kernel registers
				Pair a = load(inbox->body[i]), b = load(inbox->body[i + 1]);
				u64 *to = own->scratch + 2 * i;
				to[0] = a.low, to[1] = a.high, to[2] = b.low, to[3] = b.high;
			}
		}
		copy(dst, (const char *)own->scratch, size, 0, 1);
	}

	Inbox *inbox;
	Annex *own;
	unsigned turn = 0, landed = 0;
};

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
	const volatile u64 *word = c.signals + id, *shares = nullptr;
	if (c.sharesEach) {
		word = detail::annex(c)->words + id;
		shares = detail::annex(c)->shares + id * c.sharesEach;
	}
	detail::Listener listener(c);
	bool hopeless = false;
	for (unsigned spins = 0;; spins++) {
		detail::Letter letter = listener.listening() ? listener.peek() : detail::Letter{};
		u64 value = *word, shared = detail::sum(shares, c.sharesEach);
		if (listener.has(letter)) {
			bool last = letter.raises(id) && detail::reached(letter.signal.low + shared, least);
			listener.land(letter, last);
			if (last)
				return true;
		}
		bool done = detail::reached(value + shared, least);
		if (done || hopeless) {
			listener.stop();
			detail::fence();
			return done || detail::call(c, detail::Deserted, 0, id);
		}
		if (spins % 64 == 0 && !listener.listening())
			listener.start();
		if (spins % 64 == 63)
			hopeless = c.abort[1] || detail::ended(c); // but the signal may have come just before
	}
}

// flush waits until this thread's earlier puts are visible at their targets.
__device__ inline bool flush(const Context &c) { return detail::call(c, detail::Flush, 0, 0); }

// barrier flushes, and waits until a thread on every rank of the team has called it with the same id.
__device__ inline bool barrier(const Context &c, Team team, int id) { return detail::call(c, detail::Barrier, team, id); }

} // namespace tutti

#endif
