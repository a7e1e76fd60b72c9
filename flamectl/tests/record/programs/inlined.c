/* Inlined functions in the hot and the cold part of one function. Tests know its line numbers. */
#include "spin.h"

#define INLINE static inline __attribute__((always_inline))

static KEEP __attribute__((cold)) void complain(void) { __asm__ volatile(""); }
INLINE void usual(void) { spin(0.2); }
INLINE void rare(void) { complain(); spin(0.2); complain(); }

static KEEP void split(int is_rare) {
    if (is_rare) rare();
    else usual();
}

int main(void) {
    split(0);
    split(1);
    return 0;
}
