// Sleeps in two functions, and prints the microseconds that each took.
#include <stdio.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec / 1e3;
}

#define NAP(name, milliseconds)                                              \
    __attribute__((noinline)) double name(void) {                            \
        double start = now();                                                \
        nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, 0); \
        return now() - start;                                                \
    }

NAP(nap_long, 30)
NAP(nap_short, 10)

int main(void) {
    double in_long = 0, in_short = 0;
    for (int round = 0; round < 100; round++) {
        in_long += nap_long();
        in_short += nap_short();
    }
    printf("%.0f %.0f\n", in_long, in_short);
}
