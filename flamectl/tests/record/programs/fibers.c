/* Works on a stack of its own, which the argument says how to start. */
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>
#include "spin.h"

#define STACK_BYTES (1 << 16)

/* Boost.Context's. */
void *make_fcontext(void *top, size_t size, void (*function)(void));
void jump_fcontext(void *context, void *data);

KEEP void price(void) { spin(0.5); }

static KEEP void fiber_main(void) {
    price();
    exit(0);
}

int main(int argc, char **argv) {
    char *stack = malloc(STACK_BYTES), *top = stack + STACK_BYTES;
    if (!strcmp(argv[1], "boost")) jump_fcontext(make_fcontext(top, STACK_BYTES, fiber_main), 0);
    if (!strcmp(argv[1], "bare")) __asm__ volatile("mov %0, %%rsp; push $0; jmp *%1" ::"r"(top), "r"(fiber_main));
    ucontext_t fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&fiber, fiber_main, 0);
    return setcontext(&fiber);
}
