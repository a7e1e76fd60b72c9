/* Burning a known amount of CPU time, however busy the machine is. */
#include <time.h>

/* Keeps a function, and each call to it, as written. */
#define KEEP __attribute__((noipa))

static inline double cpu_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}

static inline __attribute__((always_inline)) void spin(double seconds) {
    double end = cpu_seconds() + seconds;
    do {
        for (volatile int turn = 0; turn < 50000; turn++) {}
    } while (cpu_seconds() < end);
}
