// Modules and launches. A module is the library that was compiled from the same source as its PTX.

#include <dlfcn.h>

#include "kernel.h"
#include "state.h"

struct Module;

struct Function {
	Module *module;
	const fake::Kernel *kernel;
};

struct Module {
	Context *context;
	void *library;
	bool unloaded; // it is never freed, so that later uses can be refused
};

API cuModuleLoadDataEx(Module **m, const unsigned char *ptx, unsigned, int *, void **) {
	ENTER;
	u64 hash = 14695981039346656037ull; // FNV-1a, by which the Go side has named the library
	while (*ptx)
		hash = (hash ^ *ptx++) * 1099511628211ull;
	void *library = dlopen(("kernels-" + std::to_string(hash) + ".so").c_str(), RTLD_NOW);
	REQUIRE(library, INVALID_PTX);
	*m = new Module{current, library};
	counts["modules"]++;
	return SUCCESS;
}

static bool usable(Module *m, Context *current) { return m && !m->unloaded && m->context == current; }

API cuModuleUnload(Module *m) {
	ENTER;
	REQUIRE(usable(m, current), INVALID_HANDLE);
	m->unloaded = true;
	counts["modules"]--;
	return SUCCESS;
}

API cuModuleGetFunction(Function **f, Module *m, const char *name) {
	ENTER;
	REQUIRE(usable(m, current), INVALID_HANDLE);
	auto kernel = (const fake::Kernel *)dlsym(m->library, (std::string("fake_") + name).c_str());
	REQUIRE(kernel, NOT_FOUND);
	counts["kernel loads"]++;
	*f = new Function{m, kernel};
	return SUCCESS;
}

API cuLaunchKernel(Function *f, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ, unsigned, Stream *s,
                   void **parameters, void **extra) {
	enum { end, bufferPointer, bufferSize };
	ENTER_TO_QUEUE(s);
	REQUIRE(f && usable(f->module, current), INVALID_HANDLE);
	u64 threads = u64(blockX) * blockY * blockZ;
	REQUIRE(gridX > 0 && gridY > 0 && gridZ > 0 && gridY <= 65535 && gridZ <= 65535 && 0 < threads && threads <= 1024, INVALID_VALUE);
	REQUIRE(!parameters && (!extra || (u64(extra[0]) == bufferPointer && u64(extra[2]) == bufferSize && u64(extra[4]) == end)), INVALID_VALUE);
	std::string arguments = extra ? std::string((char *)extra[1], *(u64 *)extra[3]) : "";
	REQUIRE(arguments.size() == f->kernel->size && arguments.size() <= 4096, INVALID_VALUE);

	// The CPU would reach any device's memory, so whatever looks like an address of it is checked here.
	for (u64 at = 0; at + sizeof(char *) <= arguments.size(); at += sizeof(char *)) {
		const Region *r = regionOf(*(char **)&arguments[at]);
		REQUIRE(!r || reaches(current, r), ILLEGAL_ADDRESS);
	}
	counts["launches on card " + std::to_string(current->card)]++;
	counts["blocks"] += u64(gridX) * gridY * gridZ;
	return s->queue([=] { f->kernel->run(arguments.data()); });
}
