/* Spends its time getting into other files: through the PLT, or into the vDSO. */
#include <stdlib.h>
#include <string.h>
#include "spin.h"

extern char _GLOBAL_OFFSET_TABLE_[];

static KEEP void through_plt(const char *text) {
    for (int turn = 0; turn < 100000; turn++) {
        /* Some CPUs take no interrupt in a stub unless it has to wait for its address. */
        __builtin_ia32_clflush(_GLOBAL_OFFSET_TABLE_ + 8 * (turn % 8));
        __builtin_ia32_mfence();
        volatile long sum = strlen(text) + labs(turn);
        (void)sum;
    }
}

static KEEP void into_vdso(void) {
    struct timespec now;
    for (int turn = 0; turn < 10000; turn++) clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(int argc, char **argv) {
    while (cpu_seconds() < 0.4) argc > 1 ? into_vdso() : through_plt("");
    return 0;
}
