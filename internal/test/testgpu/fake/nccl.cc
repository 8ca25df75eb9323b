// The fake libnccl.so.2, on top of the fake driver.
//
// A communicator is a file in memory, to which its ranks append messages. A kernel is a function on the
// stream that sends all that it has to, and then waits for what it must receive.

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <fcntl.h>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <vector>

#include "nccl_reduce.h"

enum Result { Success, CudaError, SystemError, InternalError, InvalidArgument, InvalidUsage, RemoteError, InProgress };

#define API extern "C" Result

// Like the real library, it finds the driver at run time.
static const auto cuLaunchHostFunc = (int (*)(void *, void (*)(void *), void *))dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchHostFunc");

// fakeNCCL adds to one of a rank's counts or switches, and returns it. See nccl.go.
extern "C" long fakeNCCL(const char *name, long rank, long add) {
	static auto &mutex = *new std::mutex;
	static auto &values = *new std::map<std::pair<std::string, long>, long>;
	std::lock_guard<std::mutex> lock(mutex);
	return values[{name, rank}] += add;
}

struct Header {
	long from, to, size;
};

// A Comm is never freed, so that a use after its end can be caught.
struct Comm {
	int rank, size, file;
	bool blocking;
	std::vector<off_t> read; // by peer: where the search for its next message starts
	int greeted;             // the ranks below this one have joined
	std::function<Result()> deferred;
	std::atomic<Result> failure;
	std::shared_ptr<std::atomic<bool>> abortFlag; // also that of a parent which shares its resources
	bool shares;                                  // with its children
	std::atomic<bool> inCall, ended;
	std::atomic<long> launched, finished;

	bool aborted() { return *abortFlag; }

	long note(const char *name, long add = 0) { return fakeNCCL(name, rank, add); }

	void post(int to, const std::string &data) {
		Header h{rank, to, long(data.size())};
		std::string record = std::string((char *)&h, sizeof h) + data;
		if (write(file, record.data(), record.size()) != ssize_t(record.size()))
			failure = SystemError;
	}

	bool poll(int from, std::string &data) {
		struct stat s;
		fstat(file, &s);
		Header h;
		for (off_t &at = read[from]; pread(file, &h, sizeof h, at) == sizeof h && at + off_t(sizeof h) + h.size <= s.st_size;) {
			at += sizeof h + h.size;
			if (h.from == from && h.to == rank) {
				data.resize(h.size);
				return pread(file, data.data(), h.size, at - h.size) == h.size;
			}
		}
		return false;
	}

	// take waits for a message. As in the real library, a length that differs is never reported, and an
	// aborted kernel goes on with rubbish.
	std::string take(int from, size_t size) {
		std::string data;
		while (!aborted() && !(poll(from, data) && data.size() == size))
			usleep(100);
		return aborted() ? std::string(size, 0x5a) : data;
	}
};

// misuse ends the process, as the real library might.
static void misuse(bool found, const char *what) {
	if (found) {
		fprintf(stderr, "fake NCCL: %s\n", what);
		_exit(70);
	}
}

// An Operation is one call's part of a kernel.
struct Operation {
	std::function<void()> send, receive;
};

static thread_local struct {
	int depth;
	Comm *comm;
	void *stream;
	std::vector<Operation> operations;
} group;

static Result launch(Comm *c, void *stream, std::vector<Operation> operations) {
	auto kernel = new std::function<void()>([c, operations, turn = c->launched.load()] {
		while (c->finished < turn || (c->note("stall kernels") && !c->aborted()))
			usleep(100);
		for (auto &o : operations)
			o.send();
		for (auto &o : operations)
			o.receive();
		c->finished++;
	});
	auto run = [](void *kernel) {
		(*(std::function<void()> *)kernel)();
		delete (std::function<void()> *)kernel;
	};
	if (cuLaunchHostFunc(stream, run, kernel) != 0)
		return CudaError;
	c->launched++;
	c->note("kernels", 1);
	return Success;
}

API ncclGroupStart() {
	group.depth++;
	return Success;
}

// A communicator that does not block launches only when it is asked for its state, which is as late as can be.
API ncclGroupEnd() {
	misuse(group.depth == 0, "a group ends on a thread that has not started it");
	if (--group.depth > 0 || group.operations.empty())
		return Success;
	Comm *c = group.comm;
	auto start = [c, stream = group.stream, operations = group.operations] { return launch(c, stream, operations); };
	group.operations.clear();
	if (c->blocking) {
		c->inCall = true;
		while (c->note("stall launches") && !c->aborted())
			usleep(100);
		Result result = c->note("stall launches") ? InternalError : start();
		c->inCall = false;
		return result;
	}
	c->deferred = start;
	return InProgress;
}

static Result enqueue(Comm *c, void *stream, Operation o) {
	misuse(c->ended || c->deferred || c->greeted < c->size, "a call on a communicator that is not ready");
	ncclGroupStart();
	group.comm = c;
	group.stream = stream;
	group.operations.push_back(o);
	return ncclGroupEnd();
}

API ncclGetVersion(int *version) {
	const char *given = getenv("TESTGPU_NCCL_VERSION");
	*version = given ? atoi(given) : 22809;
	return Success;
}

extern "C" const char *ncclGetErrorString(Result r) { return r == InternalError ? "internal error" : "another error"; }
extern "C" const char *ncclGetLastError(Comm *) { return "from the fake NCCL"; }

API ncclGetUniqueId(char *id) {
	snprintf(id, 128, "/proc/%d/fd/%d", getpid(), memfd_create("fake-nccl", MFD_CLOEXEC));
	return Success;
}

API ncclCommGetAsyncError(Comm *c, Result *state) {
	misuse(c->ended, "a communicator is used after its end");
	std::string hello;
	while (c->greeted < c->size && c->poll(c->greeted, hello))
		c->greeted++;
	if (Result result; c->deferred && (result = c->deferred()) != InProgress) {
		c->failure = result;
		c->deferred = nullptr;
	}
	if (c->note("fail"))
		c->failure = InternalError;
	*state = c->failure ? c->failure.load() : c->greeted < c->size || c->deferred ? InProgress : Success;
	return Success;
}

struct Config {
	size_t size;
	unsigned magic, version;
	int blocking, unused[3];
	const char *netName;
	int splitShare;
};

static Comm *newComm(int rank, int size, int file, const Config *config) {
	const char *forced = getenv("NCCL_COMM_BLOCKING");
	Comm *c = new Comm{rank, size, file, (forced ? atoi(forced) : config->blocking) != 0, std::vector<off_t>(size)};
	c->abortFlag = std::make_shared<std::atomic<bool>>();
	c->shares = config->splitShare == 1;
	c->note("communicators", 1);
	return c;
}

// settle returns the state of a communicator after a call, once that is done if the communicator blocks.
static Result settle(Comm *c) {
	Result state = InProgress;
	for (; c->blocking && state == InProgress; usleep(100))
		ncclCommGetAsyncError(c, &state);
	return state;
}

API ncclCommInitRankScalable(Comm **comm, int size, int rank, int ids, const char *id, const Config *config) {
	if (ids != 1 || config->magic != 0xcafebeef || rank >= size)
		return InvalidArgument;
	int file = open(id, O_RDWR | O_APPEND | O_CLOEXEC);
	if (file < 0)
		return SystemError;
	Comm *c = *comm = newComm(rank, size, file, config);
	for (int peer = 0; peer < size && !c->note("stall set-up") && !c->note("fail"); peer++)
		c->post(peer, "");
	return settle(c);
}

// The child takes over its parent's messages, so a parent can have only one, and make no calls of its own.
API ncclCommSplit(Comm *parent, int color, int key, Comm **child, const Config *config) {
	misuse(parent->ended || parent->deferred || parent->greeted < parent->size, "a split of a communicator that is not ready");
	if (color != 0 || key != parent->rank)
		return InvalidArgument;
	Comm *c = newComm(parent->rank, parent->size, fcntl(parent->file, F_DUPFD_CLOEXEC, 0), config);
	c->read = parent->read;
	c->greeted = c->size;
	if (parent->shares)
		c->abortFlag = parent->abortFlag;
	*child = nullptr;
	parent->deferred = [=] {
		if (parent->note("stall split") && !parent->aborted())
			return InProgress;
		*child = c; // only now, as in the real library
		return Success;
	};
	return settle(parent);
}

API ncclCommDestroy(Comm *c) {
	misuse(c->ended.exchange(true), "a communicator ends twice");
	misuse(c->inCall, "a communicator ends while a call is inside it");
	while (c->finished < c->launched)
		usleep(100);
	close(c->file);
	c->note("communicators", -1);
	return Success;
}

API ncclCommAbort(Comm *c) {
	if (!c)
		return Success;
	*c->abortFlag = true;
	if (c->deferred)
		c->deferred();
	return ncclCommDestroy(c);
}

static void nothing() {}

API ncclSend(const char *src, size_t count, int type, int peer, Comm *c, void *stream) {
	return enqueue(c, stream, {[=] { c->post(peer, {src, count * sizes[type]}); }, nothing});
}

API ncclRecv(char *dst, size_t count, int type, int peer, Comm *c, void *stream) {
	size_t n = count * sizes[type];
	return enqueue(c, stream, {nothing, [=] { c->take(peer, n).copy(dst, n); }});
}

API ncclBroadcast(const char *src, char *dst, size_t count, int type, int root, Comm *c, void *stream) {
	ncclGroupStart();
	for (int peer = 0; peer < c->size && c->rank == root; peer++)
		ncclSend(src, count, type, peer, c, stream);
	ncclRecv(dst, count, type, root, c, stream);
	return ncclGroupEnd();
}

API ncclAllGather(const char *src, char *dst, size_t count, int type, Comm *c, void *stream) {
	ncclGroupStart();
	for (int peer = 0; peer < c->size; peer++) {
		ncclSend(src, count, type, peer, c, stream);
		ncclRecv(dst + peer * count * sizes[type], count, type, peer, c, stream);
	}
	return ncclGroupEnd();
}

// reduce gives the root, or every rank if that is negative, the reduction of the blocks that lie step elements apart.
static Result reduce(const char *src, char *dst, size_t count, size_t step, int type, int op, int root, Comm *c, void *stream) {
	size_t n = count * sizes[type];
	auto send = [=] {
		for (int peer = 0; peer < c->size; peer++)
			if (root < 0 || peer == root)
				c->post(peer, {src + peer * step * sizes[type], n});
	};
	auto receive = [=] {
		if (root >= 0 && c->rank != root)
			return;
		std::vector<std::string> inputs;
		for (int peer = 0; peer < c->size; peer++)
			inputs.push_back(c->take(peer, n));
		combiners[type](dst, inputs, count, op);
	};
	return enqueue(c, stream, {send, receive});
}

API ncclAllReduce(const char *src, char *dst, size_t count, int type, int op, Comm *c, void *stream) {
	return reduce(src, dst, count, 0, type, op, -1, c, stream);
}

API ncclReduce(const char *src, char *dst, size_t count, int type, int op, int root, Comm *c, void *stream) {
	return reduce(src, dst, count, 0, type, op, root, c, stream);
}

API ncclReduceScatter(const char *src, char *dst, size_t count, int type, int op, Comm *c, void *stream) {
	return reduce(src, dst, count, count, type, op, -1, c, stream);
}
