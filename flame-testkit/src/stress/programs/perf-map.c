// Generates N functions, lists them in a perf map, and runs every 101st for 2 µs × N in all.
// A second argument pads each name by so many bytes.
#include "work.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>

#define FUNCTION_BYTES 16

static const unsigned char COUNT_DOWN[] = {
    0x55,             // push %rbp
    0x48, 0x89, 0xe5, // mov %rsp, %rbp
    0xff, 0xcf,       // dec %edi
    0x75, 0xfc,       // jnz to the dec
    0x5d,             // pop %rbp
    0xc3,             // ret
};

SEPARATE void work(unsigned char *code, long total) {
    long end = microseconds(CLOCK_THREAD_CPUTIME_ID) + 2 * total;
    while (microseconds(CLOCK_THREAD_CPUTIME_ID) < end)
        ((void (*)(int))(code + random() % total / 101 * 101 * FUNCTION_BYTES))(200000);
}

int main(int count, char **words) {
    long total = atol(words[1]);
    int padding = count > 2 ? atoi(words[2]) : 0;
    // Other PID namespaces have the same pids, so the map goes into a /tmp of its own.
    CHECK(unshare(CLONE_NEWNS) == 0 && mount("", "/", "", MS_REC | MS_PRIVATE, NULL) == 0);
    CHECK(mount("tmpfs", "/tmp", "tmpfs", 0, NULL) == 0);
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    int all = PROT_READ | PROT_WRITE | PROT_EXEC;
    unsigned char *code = mmap(NULL, total * FUNCTION_BYTES, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(map && code != MAP_FAILED);
    for (long i = 0; i < total; i++) {
        unsigned char *function = memcpy(code + i * FUNCTION_BYTES, COUNT_DOWN, sizeof COUNT_DOWN);
        fprintf(map, "%lx %x shop::routes::orders::%0*d::Controller::handler_%ld\n",
                (unsigned long)function, FUNCTION_BYTES, padding + 12, 0, i);
    }
    CHECK(fclose(map) == 0);
    work(code, total);
}
