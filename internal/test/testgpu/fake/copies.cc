// The copy engines.

#include <sys/mman.h>

#include "state.h"

static Result copy(Stream *s, char *dst, const char *src, u64 size) {
	REQUIRE(size == 0 || (copyable(dst, size) && copyable(src, size)), INVALID_VALUE);
	counts["copies"]++;
	counts["pageable copies"] += size > 0 && (!regionOf(dst) || !regionOf(src));
	return s->queue([=] { memmove(dst, src, size); });
}

API cuMemcpyAsync(char *dst, const char *src, u64 size, Stream *s) {
	ENTER_TO_QUEUE(s);
	counts["inline uploads"] += inArena(dst) && !inArena(src) && size <= 16 << 10;
	return copy(s, dst, src, size);
}

struct Rectangle {
	struct {
		u64 x, y, kind, host;
		char *address;
		u64 array, pitch;
	} src, dst;
	u64 width, height;
};

API cuMemcpy2DAsync_v2(const Rectangle *r, Stream *s) {
	enum { unified = 4 };
	ENTER_TO_QUEUE(s);
	for (auto &side : {r->src, r->dst})
		REQUIRE(side.kind == unified && side.x + side.y == 0 && side.pitch >= r->width, INVALID_VALUE);
	for (u64 row = 0; row < r->height; row++)
		if (Result result = copy(s, r->dst.address + row * r->dst.pitch, r->src.address + row * r->src.pitch, r->width))
			return result;
	return SUCCESS;
}

API cuMemsetD8Async(char *dst, unsigned char value, u64 size, Stream *s) {
	ENTER_TO_QUEUE(s);
	REQUIRE(inArena(dst) && copyable(dst, size), INVALID_VALUE);
	return s->queue([=] {
		u64 hole = value == 0 && u64(dst) % page == 0 ? size / page * page : 0; // keeps the memory sparse
		if (madvise(dst, hole, MADV_REMOVE) != 0)
			hole = 0;
		memset(dst + hole, value, size - hole);
	});
}

static Result copyBatch(char **dsts, char **srcs, u64 *sizes, u64 n, int *attributes, u64 *firsts, u64 attributeCount, Stream *s) {
	enum { inStreamOrder = 1 };
	REQUIRE(s && n > 0 && attributeCount == 1 && attributes[0] == inStreamOrder && firsts[0] == 0, INVALID_VALUE);
	ENTER_ON(s);
	for (u64 i = 0; i < n; i++)
		REQUIRE(sizes[i] > 0 && copyable(dsts[i], sizes[i]) && copyable(srcs[i], sizes[i]), INVALID_VALUE);
	counts["batch copies"]++;
	while (n-- > 0) // no order is promised
		copy(s, dsts[n], srcs[n], sizes[n]);
	return SUCCESS;
}

static Result copyBatchOld(char **dsts, char **srcs, u64 *sizes, u64 n, int *attributes, u64 *firsts, u64 attributeCount, u64 *failed, Stream *s) {
	*failed = SIZE_MAX;
	return copyBatch(dsts, srcs, sizes, n, attributes, firsts, attributeCount, s);
}

// dlsym calls these resolvers, so one library can lack a call as an older driver does.
extern "C" {
static void *resolveBatch() { return version() >= 13000 ? (void *)copyBatch : nullptr; }
static void *resolveBatchOld() { return version() >= 12080 ? (void *)copyBatchOld : nullptr; }
}

API cuMemcpyBatchAsync_v2() __attribute__((ifunc("resolveBatch")));
API cuMemcpyBatchAsync() __attribute__((ifunc("resolveBatchOld")));
