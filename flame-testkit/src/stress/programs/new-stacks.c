// For N milliseconds, is always at the bottom of a deep stack that it has never had before.
#include "work.h"

static volatile int returns;

void descend(int depth);
SEPARATE void left(int depth) { descend(depth); returns += 1; }
SEPARATE void right(int depth) { descend(depth); returns += 2; }
SEPARATE void work(void) { spin(100); }

SEPARATE void descend(int depth) {
    if (depth == 0) work();
    else (random() & 1 ? left : right)(depth - 1);
    returns++;
}

int main(int count, char **words) {
    srandom(microseconds(CLOCK_MONOTONIC));
    while (microseconds(CLOCK_THREAD_CPUTIME_ID) < 1000 * atol(words[1])) descend(60);
}
