/* A 32-bit program that needs no 32-bit C library. */
__attribute__((noipa)) void count(void) { for (volatile int turn = 0; turn < 2000000000; turn++) {} }

void _start(void) {
    count();
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0));
}
