/* The rarer ways to resize and free a block. Those that the allocator lacks are left out. */
#include <dlfcn.h>
#include <stdlib.h>

#include "spin.h"

void *reallocf(void *, size_t) __attribute__((weak));
int reallocarr(void *, size_t, size_t) __attribute__((weak));
void *volatile kept;
volatile size_t too_much = (size_t)1 << 62;

KEEP void with_reallocarray(void) {
    kept = reallocarray(reallocarray(malloc(10), 10, 20), 30, 100);
    if (reallocarray(kept, too_much, 4) || reallocarray(kept, too_much, 1)) abort();
}

KEEP void with_reallocf(void) {
    kept = reallocf(reallocf(malloc(10), 200), 3000);
    if (reallocf(kept, too_much)) abort();
}

KEEP void with_reallocarr(void) {
    void *block = malloc(10);
    if (reallocarr(&block, 10, 20) || reallocarr(&block, 30, 100)) abort();
}

KEEP void with_cfree(void (*cfree)(void *)) { cfree(malloc(10)); }

int main(void) {
    with_reallocarray();
    if (reallocf) with_reallocf();
    if (reallocarr) with_reallocarr();
    with_cfree(dlsym(NULL, "cfree") ?: free);
}
