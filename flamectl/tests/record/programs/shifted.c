/* With -DSHIFT, more code and data move every address, and `changed` does other work. */
#include <stdio.h>

#include "spin.h"

#ifdef SHIFT
volatile long spare[1500] = {1};
KEEP void added(void) { for (int at = 0; at < 1500; at += 7) printf("spare %ld\n", spare[at]); }
#define FACTOR 77
#else
#define added()
#define FACTOR 33
#endif

static volatile long table[256];

KEEP long leaf(long turn) { return table[turn % 256] += turn; }
KEEP void calls(void) { for (long turn = 0; turn < 300000; turn++) table[1] = leaf(turn); }
KEEP void divides(void) { for (long turn = 1; turn < 100000; turn++) table[2] = table[3] / turn; }
KEEP void changed(void) { for (long turn = 0; turn < 400000; turn++) table[4] = table[4] * FACTOR; }

int main(int count, char **arguments) {
    if (count > 5) {
        added();
        puts(arguments[1]);
    }
    while (cpu_seconds() < 0.3) {
        calls();
        divides();
        changed();
    }
}
