/* A program or a plugin whose one function is called NAME, and has a frame of FRAME bytes. */
#include <stdlib.h>
#include "spin.h"

KEEP void NAME(double seconds) {
    volatile char frame[FRAME];
    frame[0] = 0;
    spin(seconds);
}

KEEP void enter(double seconds) { NAME(seconds); }

#ifndef PLUGIN
#include <unistd.h>

/* Works for the given time, then becomes the rest of its arguments. */
int main(int argc, char **argv) {
    enter(atof(argv[1]));
    return argc > 2 ? execv(argv[2], argv + 2) : 0;
}
#endif
