/* Takes a page fault in a PLT stub at each call. Some CPUs take no timer interrupt there. */
#define _GNU_SOURCE
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include "spin.h"

#define PAGE 4096

extern char __ehdr_start[];

/* Not the C library's, which would be called through the PLT. */
static inline __attribute__((always_inline)) void drop_pages(long start, long end) {
    long number = SYS_madvise;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(start), "S"(end - start), "d"((long)MADV_DONTNEED)
                     : "rcx", "r11", "memory");
}

/* It has a page to itself, and unmaps all other code. */
__asm__(".pushsection alone, \"ax\"; .subsection 1; .balign 4096; .popsection");
static KEEP __attribute__((section("alone"), aligned(PAGE))) void through_plt(long start, long end) {
    for (int turn = 0; turn < 20000; turn++) {
        drop_pages(start, (long)through_plt);
        drop_pages((long)through_plt + PAGE, end);
        volatile long length = strlen("");
        (void)length;
    }
}

int main(void) {
    const ElfW(Phdr) *segment = (void *)getauxval(AT_PHDR), *first = NULL;
    for (; segment->p_type != PT_LOAD || !(segment->p_flags & PF_X); segment++) {
        if (segment->p_type == PT_LOAD && !first) first = segment;
    }
    long start = (long)__ehdr_start + segment->p_vaddr - first->p_vaddr;
    through_plt(start & -PAGE, start + segment->p_memsz);
    return 0;
}
