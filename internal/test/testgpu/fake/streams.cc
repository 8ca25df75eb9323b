// Streams, each of which is a thread, and events.

#include <signal.h>
#include <thread>
#include <unistd.h>

#include "state.h"

static bool stalled; // no stream starts a job

struct Stream : std::enable_shared_from_this<Stream> {
	Context *context;
	std::deque<std::function<void()>> work;
	u64 queued = 0, done = 0;
	bool busy = false, destroyed = false;
	std::condition_variable changed;

	Result queue(std::function<void()> job);

	// advance does the next job, or else waits for a change. A thread that waits for the stream calls
	// it too, since on a busy machine the stream's own thread may be long in coming.
	void advance(Lock &lock) {
		if (busy || work.empty() || stalled)
			return changed.wait(lock);
		auto job = work.front();
		work.pop_front();
		busy = true;
		lock.unlock();
		job();
		lock.lock();
		busy = false;
		done++;
		changed.notify_all();
	}
};

// A Mark is the end of the work that a stream had at some time. It keeps the stream alive.
struct Mark {
	std::shared_ptr<Stream> stream; // null for no work
	u64 queued;

	bool passed() const { return !stream || stream->done >= queued; }

	void await(Lock &lock) const {
		while (!passed())
			stream->advance(lock);
	}

	// query naps, since a caller that polls would take the processor from the work that it waits for.
	Result query(Lock &lock) const {
		if (!passed())
			stream->changed.wait_for(lock, std::chrono::microseconds(100));
		return passed() ? SUCCESS : NOT_READY;
	}
};

static Mark endOf(Stream *s) { return {s->shared_from_this(), s->queued}; }

// With one queue in the hardware, a wait for a value holds up all work that comes after it, in any stream.
static auto &lastWaits = *new std::map<Context *, Mark>;

Result Stream::queue(std::function<void()> job) {
	work.push_back([job, wait = lastWaits[context]] {
		if (wait.stream) {
			Lock lock(mutex);
			wait.await(lock);
		}
		job();
	});
	queued++;
	changed.notify_all();
	return SUCCESS;
}

static auto &streams = *new std::map<Stream *, std::shared_ptr<Stream>>; // whose threads run

extern "C" void fakeStall(bool on) {
	Lock lock(mutex);
	stalled = on;
	for (auto &entry : streams)
		entry.first->changed.notify_all();
}

static void serve(Stream *s) {
	sigset_t all; // Go's handlers expect Go's threads
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, nullptr);
	Lock lock(mutex);
	while (!s->destroyed || s->done < s->queued)
		s->advance(lock);
	streams.erase(s);
}

static Stream *startStream(Context *context) {
	auto s = std::make_shared<Stream>();
	s->context = context;
	streams[s.get()] = s;
	std::thread(serve, s.get()).detach();
	return s.get();
}

// resolve turns a handle, in which null is the default stream, into a stream of the current context.
static bool resolve(Stream *&s, Context *current) {
	static Stream *defaults[cards];
	if (!s && !defaults[current->card])
		defaults[current->card] = startStream(current);
	s = s ? s : defaults[current->card];
	return streams.count(s) && !s->destroyed && s->context == current;
}

// ENTER_ON starts a call that takes a stream.
#define ENTER_ON(stream) \
	ENTER; \
	REQUIRE(resolve(stream, current), INVALID_HANDLE)

// ENTER_TO_QUEUE starts a call that adds work to a stream. As in the real driver, it waits while the queue is full.
#define ENTER_TO_QUEUE(stream) \
	ENTER_ON(stream); \
	while (stream->work.size() >= 1024) \
		stream->changed.wait(lock)

static void synchronize(Lock &lock, Context *context) {
	std::vector<Mark> marks;
	for (auto &entry : streams)
		if (entry.first->context == context)
			marks.push_back(endOf(entry.first));
	for (Mark &m : marks)
		m.await(lock);
}

API cuStreamCreate(Stream **s, unsigned) {
	ENTER;
	*s = startStream(current);
	counts["streams"]++;
	return SUCCESS;
}

API cuStreamDestroy_v2(Stream *s) {
	REQUIRE(s, INVALID_HANDLE);
	ENTER_ON(s);
	s->destroyed = true;
	s->changed.notify_all();
	counts["streams"]--;
	return SUCCESS;
}

API cuStreamQuery(Stream *s) {
	ENTER_ON(s);
	return endOf(s).query(lock);
}

API cuStreamSynchronize(Stream *s) {
	ENTER_ON(s);
	endOf(s).await(lock);
	return SUCCESS;
}

API cuStreamWaitValue64_v2(Stream *s, u64 *word, u64 least, unsigned flags) {
	ENTER_TO_QUEUE(s);
	REQUIRE(flags == 0 && u64(word) % 8 == 0 && reaches(current, regionOf(word)), INVALID_VALUE);
	s->queue([=] {
		while (int64_t(__atomic_load_n(word, __ATOMIC_ACQUIRE) - least) < 0)
			usleep(50);
	});
	if (setting("CUDA_DEVICE_MAX_CONNECTIONS", 8) == 1)
		lastWaits[current] = endOf(s);
	return SUCCESS;
}

API cuStreamWriteValue64_v2(Stream *s, u64 *word, u64 value, unsigned flags) {
	ENTER_TO_QUEUE(s);
	REQUIRE(flags == 0 && u64(word) % 8 == 0 && reaches(current, regionOf(word)), INVALID_VALUE);
	return s->queue([=] { __atomic_store_n(word, value, __ATOMIC_RELEASE); });
}

// The fake NCCL's kernels are such functions.
API cuLaunchHostFunc(Stream *s, void (*fn)(void *), void *argument) {
	ENTER_TO_QUEUE(s);
	return s->queue([=] { fn(argument); });
}

struct Event {
	Context *context;
	Mark mark;
};

static auto &events = *new std::map<Event *, std::unique_ptr<Event>>;

API cuEventCreate(Event **e, unsigned) {
	ENTER;
	*e = new Event{current};
	events[*e].reset(*e);
	counts["events"]++;
	return SUCCESS;
}

API cuEventDestroy_v2(Event *e) {
	ENTER;
	REQUIRE(events.erase(e), INVALID_HANDLE);
	counts["events"]--;
	return SUCCESS;
}

API cuEventRecord(Event *e, Stream *s) {
	ENTER_ON(s);
	REQUIRE(events.count(e) && e->context == current, INVALID_HANDLE);
	e->mark = endOf(s);
	return SUCCESS;
}

API cuEventQuery(Event *e) {
	ENTER;
	REQUIRE(events.count(e), INVALID_HANDLE);
	return Mark(e->mark).query(lock);
}

API cuStreamWaitEvent(Stream *s, Event *e, unsigned) {
	ENTER_TO_QUEUE(s);
	REQUIRE(events.count(e), INVALID_HANDLE);
	return s->queue([mark = e->mark] {
		Lock lock(mutex);
		mark.await(lock);
	});
}
