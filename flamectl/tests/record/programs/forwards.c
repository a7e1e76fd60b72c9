/* An allocator whose functions end in jumps through pointers, or hand on a part of another block. */
#include <stdlib.h>

#include "spin.h"

static char arena[1 << 20], *next = arena;
void *volatile kept;

KEEP void *from_arena(size_t size) { return (next += size) - size; }
void *(*volatile to_libc)(size_t) = malloc, *(*volatile to_arena)(size_t) = from_arena;

KEEP void *je_malloc(size_t size) { return to_libc(size); }
KEEP void *je_valloc(size_t size) { return to_arena(size); }
KEEP void *je_memalign(size_t alignment, size_t size) { return (char *)malloc(size + alignment) + alignment; }

KEEP void forwarded(void) {
    for (int round = 0; round < 10; round++) kept = je_malloc(50);
}

KEEP void hidden(void) {
    for (int round = 0; round < 10; round++) kept = je_valloc(20);
}

KEEP void parted(void) {
    for (int round = 0; round < 4000; round++) kept = je_memalign(16, 100);
}

int main(void) { forwarded(), hidden(), parted(); }
