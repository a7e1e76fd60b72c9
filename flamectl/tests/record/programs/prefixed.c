/* An allocator under the names that jemalloc has in a Rust program, and calls as Rust makes them. */
#include <stddef.h>

#include "spin.h"

static char arena[1 << 20], *next = arena;

KEEP void *_rjem_mallocx(size_t size, int flags) { return (next += size + flags) - size; }
KEEP void *_rjem_rallocx(void *, size_t size, int flags) { return _rjem_mallocx(size, flags); }
KEEP void _rjem_sdallocx(void *, size_t, int) {}

KEEP void vectors(void) {
    for (int round = 0; round < 10; round++)
        _rjem_sdallocx(_rjem_rallocx(_rjem_mallocx(100, 3), 200, 3), 200, 3);
    _rjem_mallocx(9, 0);
}

int main(void) { vectors(); }
