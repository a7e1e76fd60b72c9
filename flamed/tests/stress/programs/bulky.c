// Spins for 0.3 s. A function that never runs gives it an unwind table of a million rows, or 4 MB.
#include <time.h>

__asm__(".pushsection .text\n"
        ".cfi_startproc\n"
        ".rept 500000\n"
        "push %rbx; .cfi_adjust_cfa_offset 8; pop %rbx; .cfi_adjust_cfa_offset -8\n"
        ".endr\n"
        "ret\n"
        ".cfi_endproc\n"
        ".popsection");

int main(void) {
    while (clock() < 0.3 * CLOCKS_PER_SEC)
        for (volatile int i = 0; i < 100000; i++) {}
}
