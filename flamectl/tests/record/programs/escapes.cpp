// Leaves a call to an allocator in the way that its argument names, and allocates known amounts
// before, meanwhile and after. It exits with 0 if it did what it does without a recorder.
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <execinfo.h>
#include <fcntl.h>
#include <new>
#include <pthread.h>
#include <ucontext.h>
#include <unistd.h>

#include "spin.h"

#define ROUNDS 20
#define STACK_BYTES (1 << 16)

void *volatile kept;
volatile size_t too_much = size_t{1} << 62;
static void (*inside_allocator)();
static void *seen_caller;
static char pool[1 << 16], *unused = pool;

// An allocator that calls out, as one does for a lock, a hook or more memory.
extern "C" KEEP void *_rjem_malloc(size_t size) {
    seen_caller = __builtin_return_address(0);
    inside_allocator();
    return (unused += size) - size;
}

extern "C" KEEP void interrupted() { kept = _rjem_malloc(100); }
extern "C" KEEP void meanwhile() { free(kept = malloc(30)); }

// Its frame reaches below the abandoned call, and leaves that call's return address in place.
extern "C" KEEP void afterwards() {
    char untouched[STACK_BYTES / 2];
    kept = untouched;
    kept = malloc(7);
}

KEEP void deep(void (*work)()) {
    char untouched[STACK_BYTES / 4];
    kept = untouched;
    work();
    kept = nullptr;
}

static void bad_alloc() {
    try {
        deep([] { kept = new char[too_much]; });
    } catch (const std::bad_alloc &) {
        if (!new (std::nothrow) char[too_much]) return afterwards();
    }
    abort();
}

static void exception() {
    inside_allocator = [] { meanwhile(), throw 1; };
    try {
        deep(interrupted);
        abort();
    } catch (int) {
        afterwards();
    }
}

static void long_jump() {
    static jmp_buf back;
    inside_allocator = [] { meanwhile(), longjmp(back, 1); };
    if (!setjmp(back)) deep(interrupted), abort();
    afterwards();
}

static void cancellation() {
    inside_allocator = [] { meanwhile(), pthread_exit(nullptr); };
    static bool has_unwound;
    auto run = [](void *) -> void * {
        struct Guard {
            ~Guard() { afterwards(), has_unwound = true; }
        } guard;
        interrupted();
        abort();
    };
    pthread_t thread;
    has_unwound = false;
    pthread_create(&thread, nullptr, run, nullptr), pthread_join(thread, nullptr);
    if (!has_unwound) abort();
}

static ucontext_t outer, coroutine, resumer;

static void start_coroutine() {
    static char stack[STACK_BYTES];
    inside_allocator = [] { swapcontext(&coroutine, &outer); };
    getcontext(&coroutine);
    coroutine.uc_stack = {stack, 0, sizeof stack};
    coroutine.uc_link = &resumer;
    makecontext(&coroutine, interrupted, 0);
    swapcontext(&outer, &coroutine);
    meanwhile();
}

static void *resume(void *) { return swapcontext(&resumer, &coroutine), nullptr; }

static void same_thread() { start_coroutine(), resume(nullptr), afterwards(); }

static void other_thread() {
    pthread_t thread;
    start_coroutine();
    pthread_create(&thread, nullptr, resume, nullptr), pthread_join(thread, nullptr);
    afterwards();
}

// The handler's stack lies above the call.
static void signal_stack() {
    char room[STACK_BYTES];
    stack_t stack = {room, 0, sizeof room};
    struct sigaction action = {};
    action.sa_handler = [](int) { meanwhile(); };
    action.sa_flags = SA_ONSTACK;
    sigaltstack(&stack, nullptr), sigaction(SIGUSR1, &action, nullptr);
    inside_allocator = [] { raise(SIGUSR1); };
    interrupted(), afterwards();
}

static void own_stack() {
    static void *frames[32];
    static int depth;
    int outside = backtrace(frames, 32);
    inside_allocator = [] { meanwhile(), depth = backtrace(frames, 32); };
    interrupted(), afterwards();
    size_t offset = static_cast<char *>(seen_caller) - reinterpret_cast<char *>(interrupted);
    if (offset > 64 || depth < outside + 3) abort();
}

int main(int count, char **words) {
    if (count > 2) {
        close(creat("ready", 0600));
        while (access(words[2], F_OK)) usleep(1000);
    }
    const struct {
        const char *name;
        void (*run)();
    } ways[] = {
        {"bad_alloc", bad_alloc},       {"exception", exception},   {"longjmp", long_jump},
        {"pthread_exit", cancellation}, {"coroutine", same_thread}, {"moving_coroutine", other_thread},
        {"sigaltstack", signal_stack},  {"backtrace", own_stack},
    };
    for (auto way : ways) {
        if (strcmp(way.name, words[1])) continue;
        for (int round = 0; round < ROUNDS; round++) way.run();
        return 0;
    }
    return 2;
}
