/* Touches 30,000 fresh pages in one function and 10,000 in another. */
#include <sys/mman.h>
#include <unistd.h>

#include "spin.h"

static inline __attribute__((always_inline)) void touch(long pages) {
    long size = pages * 4096;
    volatile char *memory = mmap(0, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, size, MADV_NOHUGEPAGE);
    for (long page = 0; page < pages; page++) memory[page * 4096] = 1;
    munmap((void *)memory, size);
}

KEEP void many(void) { touch(30000); }
KEEP void few(void) { touch(10000); }

int main(int count, char **words) {
    /* With an argument, the recorder gets the time to load its unwind tables. */
    if (count > 1 && words) {
        touch(1);
        sleep(2);
    }
    many();
    few();
}
