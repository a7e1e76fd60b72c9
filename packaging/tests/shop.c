// Spends its time in the function that its argument picks.
#include <string.h>

static volatile unsigned long state;

__attribute__((noipa)) void take_order(void) {
    for (;;) state = state * 31 + 1;
}

__attribute__((noipa)) void rebuild_index(void) {
    for (;;) state = state * 37 + 1;
}

int main(int count, char **words) {
    if (count > 1 && strcmp(words[1], "slow") == 0) rebuild_index();
    take_order();
}
