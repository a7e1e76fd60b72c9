/* Generates two functions that call back into C, and announces them in a perf map as a runtime
   would. The argument changes how: see main. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include "spin.h"

/* push rbp; mov rbp, rsp; call rdi; pop rbp; ret */
static const unsigned char CODE[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};

KEEP void callback(void) { spin(0.3); }

int main(int argc, char **argv) {
    const char *how = argc > 1 ? argv[1] : "";
    char path[64];
    sprintf(path, "/tmp/perf-%d.map", getpid());
    int memory = -1, flags = MAP_PRIVATE | MAP_ANONYMOUS;
    if (!strcmp(how, "memfd")) {
        memory = memfd_create("code", 0), flags = MAP_SHARED;
        if (ftruncate(memory, 4096)) return 1;
    }
    unsigned char *code = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, flags, memory, 0);
    memcpy(code, CODE, sizeof CODE);
    memcpy(code + 64, CODE, sizeof CODE);

    int map = creat("/tmp/real.map", 0644);
    int failed = !strcmp(how, "symlink") ? symlink("/tmp/real.map", path)
               : !strcmp(how, "fifo")    ? mkfifo(path, 0666)
                                         : rename("/tmp/real.map", path);
    if (failed || (!strcmp(how, "foreign") && fchown(map, 4321, 4321))) return 1;
    dprintf(map, "%lx 8 generated one\n%lx 8 half written", (long)code, (long)code + 64);
    if (!strcmp(how, "stale")) futimens(map, (struct timespec[2]){{1, 0}, {1, 0}});

    ((void (*)(void (*)(void)))code)(callback);
    ((void (*)(void (*)(void)))(code + 64))(callback);
    return 0;
}
