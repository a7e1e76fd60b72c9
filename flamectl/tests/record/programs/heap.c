/* Allocates known amounts. Build it with -fno-builtin, so that every call is made. */
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "spin.h"

void *volatile kept;
volatile size_t too_much = (size_t)1 << 62;

KEEP __attribute__((constructor)) void before_main(void) { kept = malloc(77); }

KEEP void churn(long rounds) {
    while (rounds--) free(malloc(100));
}

KEEP void zeroed(void) {
    for (int round = 0; round < 10; round++) free(calloc(10, 30));
}

KEEP void grown(void) {
    void *block = NULL;
    for (size_t size = 16; size <= 4096; size *= 2) block = realloc(block, size);
    free(block);
}

KEEP void aligned(void) {
    void *block;
    if (posix_memalign(&block, 64, 1000)) abort();
    free(block);
    free(aligned_alloc(64, 640));
    free(memalign(128, 500));
}

KEEP void refused(void) {
    kept = malloc(55);
    if (malloc(too_much) || realloc(kept, too_much)) abort();
}

KEEP void leaky(void) {
    for (int round = 0; round < 7; round++) kept = malloc(1234);
}

KEEP void spike(void) {
    void *blocks[4];
    for (int it = 0; it < 4; it++) blocks[it] = malloc(1000000);
    for (int it = 0; it < 4; it++) free(blocks[it]);
}

/* The last block is freed by another thread. */
KEEP void *in_thread(void *block) {
    for (int round = 0; round < 500; round++) free(block), block = malloc(48);
    return block;
}

KEEP void too_late(void) { kept = malloc(3000); }

int main(int count, char **words) {
    if (count > 1) {
        while (access(words[1], F_OK)) usleep(1000);
        churn(20000);
        spike();
        return 0;
    }
    churn(1000), zeroed(), grown(), aligned(), refused(), leaky(), spike();
    pthread_t threads[4];
    void *block;
    for (int it = 0; it < 4; it++) pthread_create(threads + it, NULL, in_thread, NULL);
    for (int it = 0; it < 4; it++) pthread_join(threads[it], &block), free(block);
    too_late();
}
