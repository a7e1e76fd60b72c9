// Starts N short programs a second for ten seconds, or as many more slowly if it cannot keep up.
#include "work.h"

SEPARATE void work(void) { spin(400); }

int main(int count, char **words) {
    if (count == 1) {
        work();
        return 0;
    }
    long rate = atol(words[1]), began = microseconds(CLOCK_MONOTONIC);
    for (long i = 0; i < 10 * rate; i++) {
        long early = began + i * 1000000 / rate - microseconds(CLOCK_MONOTONIC);
        if (early > 0) usleep(early);
        start(words[0]);
        for (int status; waitpid(-1, &status, WNOHANG) > 0;) CHECK(status == 0);
    }
    wait_for_children();
}
