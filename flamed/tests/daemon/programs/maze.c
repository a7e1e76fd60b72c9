// Is always at the bottom of a deep stack that it has never had before.
#include <stdlib.h>

#define SEPARATE __attribute__((noipa))

static volatile unsigned long state;

void descend(int depth);
SEPARATE void left(int depth) { descend(depth); state += 1; }
SEPARATE void right(int depth) { descend(depth); state += 2; }

SEPARATE void descend(int depth) {
    if (depth == 0) {
        for (long i = 0; i < 100000; i++) state += i;
    } else {
        (random() & 1 ? left : right)(depth - 1);
    }
    state++;
}

int main(void) {
    for (;;) descend(60);
}
