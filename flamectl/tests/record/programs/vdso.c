/* Spends its time in the vDSO. */
#include "spin.h"

static KEEP void into_vdso(void) {
    struct timespec now;
    for (int turn = 0; turn < 10000; turn++) clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(void) {
    while (cpu_seconds() < 0.4) into_vdso();
    return 0;
}
