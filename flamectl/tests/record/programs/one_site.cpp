// Calls that throw, each followed by one to another function from the same instruction.
#include <cstdlib>
#include <new>

#include "spin.h"

void *volatile kept;

KEEP void *refuse(size_t) { throw std::bad_alloc(); }
void *(*volatile hook)(size_t) = refuse;

extern "C" KEEP void *je_malloc(size_t size) { return kept = refuse(size); }
extern "C" KEEP void *je_valloc(size_t size) { return hook(size); }

extern "C" KEEP void site(void *(*allocate)(size_t), size_t size) {
    try {
        kept = allocate(size);
    } catch (const std::bad_alloc &) {
    }
}

int main() {
    const size_t too_much = size_t{1} << 50;
    for (int round = 0; round < 10; round++) {
        site(operator new, too_much), site(malloc, 100);
        site(operator new[], too_much), site(malloc, 100);
        site(je_malloc, 5), site(malloc, 100);
        site(je_valloc, too_much), site(malloc, 100);
    }
}
