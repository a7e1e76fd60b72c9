// Spins in a function that the first argument picks, with system calls in between.
#include <fcntl.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static volatile unsigned long state;
static char buffer[1 << 20];
static int zero;

static inline __attribute__((always_inline)) void stir(void) {
    for (long i = 0; i < 50000; i++) state = state * 31 + i;
}

#define SPINNER(name) \
    __attribute__((noipa)) void name(void) { \
        for (;;) { \
            stir(); \
            state += read(zero, buffer, sizeof buffer); \
        } \
    }

SPINNER(own_work)
SPINNER(other_work)
SPINNER(undumpable_work)

int main(int count, char **words) {
    zero = open("/dev/zero", O_RDONLY);
    if (strcmp(words[1], "own") == 0) own_work();
    if (strcmp(words[1], "other") == 0) other_work();
    if (strcmp(words[1], "detached") == 0) {
        if (unlink(words[0]) || fork()) return 0;
        own_work();
    }
    prctl(PR_SET_DUMPABLE, 0);
    undumpable_work();
}
