/* Makes very short calls for a second, below the given number of frames of 1 KiB each. */
#include <stdlib.h>
#include "spin.h"

KEEP void leaf(void) {}
KEEP void brief(void) { leaf(); }

KEEP void descend(int frames) {
    volatile char room[1000];
    room[0] = 0;
    if (frames > 1) descend(frames - 1);
    while (frames == 1 && cpu_seconds() < 1)
        for (int turn = 0; turn < 50000; turn++) brief();
}

int main(int argc, char **argv) {
    descend(atoi(argv[1]));
    return 0;
}
