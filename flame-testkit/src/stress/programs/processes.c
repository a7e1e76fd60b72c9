// Starts N processes. Each works at its start, and again once all are there.
#include "work.h"

#include <fcntl.h>

SEPARATE void work(void) { spin(250); }

int main(int count, char **words) {
    if (count == 1) {
        work();
        CHECK(read(0, (char[1]){0}, 1) == 0);
        work();
        return 0;
    }
    int gate[2];
    CHECK(pipe2(gate, O_CLOEXEC) == 0 && dup2(gate[0], 0) == 0);
    for (int i = atoi(words[1]); i > 0; i--) start(words[0]);
    close(gate[1]);
    wait_for_children();
}
