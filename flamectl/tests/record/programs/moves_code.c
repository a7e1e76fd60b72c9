/* Copies its code to anonymous memory at the same addresses, as loaders for huge pages do, and then
   works for the seconds in SECONDS. As a library it does that for its own code. */
#define _GNU_SOURCE
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include "spin.h"

extern char _init[] __attribute__((visibility("hidden"))), _fini[] __attribute__((visibility("hidden")));

static KEEP void price(void) { spin(atof(getenv("SECONDS"))); }

KEEP int checkout(void) {
    char *start = (char *)((uintptr_t)_init & ~4095ul);
    size_t size = (_fini - start + 4096) & ~4095ul;
    char *copy = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, start, size);
    mprotect(copy, size, PROT_READ | PROT_EXEC);
    if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != start) return 1;
    /* The kernel reports no mremap, but does report this. */
    mprotect(start, size, PROT_READ | PROT_WRITE | PROT_EXEC);
    fclose(fopen("moved", "w"));
    price();
    return 0;
}

int main(void) { return checkout(); }
