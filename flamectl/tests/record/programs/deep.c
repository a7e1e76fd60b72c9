/* Works at the bottom of a recursion of the given depth. */
#include <stdlib.h>
#include "spin.h"

KEEP void bottom(void) { spin(0.7); }

KEEP void down(int depth) {
    volatile char ballast[100];
    ballast[0] = 0;
    depth > 1 ? down(depth - 1) : bottom();
}

int main(int argc, char **argv) {
    down(atoi(argv[1]));
    return 0;
}
