/* Offers the kernel's ksmd thread pages to compare, and sleeps. */
#include <sys/mman.h>
#include <unistd.h>

int main(void) {
    long size = 8 << 20;
    long *words = mmap(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (long word = 0; word < size / 8; word += 512) words[word] = word;
    if (madvise(words, size, MADV_MERGEABLE)) return 1;
    return pause();
}
