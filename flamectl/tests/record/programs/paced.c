/* Work that recurs with a fixed period, in the way that its first argument names. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

static inline __attribute__((always_inline)) void spin_until(double cpu_time) {
    while (cpu_seconds() < cpu_time)
        for (volatile int turn = 0; turn < 2000; turn++) {}
}

KEEP void first(double end) { spin_until(end); }
KEEP void second(double end) { spin_until(end); }
KEEP void first_page(volatile char *page) { *page = 1; }
KEEP void second_page(volatile char *page) { *page = 1; }

/* Wakes by the clock, and works for a quarter of the period. */
KEEP void timer(long period, long rounds) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    for (long at = now.tv_sec * 1000000000 + now.tv_nsec; rounds--; at += period) {
        struct timespec due = {at / 1000000000, at % 1000000000};
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
        first(cpu_seconds() + period / 4e9);
    }
}

/* Never sleeps, and gives each function half of each period of its CPU time. */
KEEP void halves(long period, long rounds) {
    for (double at = cpu_seconds(); rounds--; at += period / 1e9)
        first(at + period / 2e9), second(at + period / 1e9);
}

KEEP void pages(long rounds) {
    char *memory = mmap(0, rounds * 8192, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(memory, rounds * 8192, MADV_NOHUGEPAGE);
    for (; rounds--; memory += 8192) first_page(memory), second_page(memory + 4096);
}

/* One child after the other lives for the period. */
KEEP void children(long period, long rounds) {
    while (rounds--) {
        if (!fork()) first(cpu_seconds() + period / 1e9), _exit(0);
        wait(NULL);
    }
}

KEEP void *in_thread(void *period) { return first(cpu_seconds() + (long)period / 1e9), NULL; }

KEEP void threads(long period, long rounds) {
    for (pthread_t thread; rounds--; pthread_join(thread, NULL))
        pthread_create(&thread, NULL, in_thread, (void *)period);
}

/* The way, the period in microseconds and the number of rounds. */
int main(int count, char **words) {
    long period = atol(words[2]) * 1000, rounds = atol(words[3]);
    if (!strcmp(words[1], "timer")) timer(period, rounds);
    if (!strcmp(words[1], "halves")) halves(period, rounds);
    if (!strcmp(words[1], "pages")) pages(rounds);
    if (!strcmp(words[1], "children")) children(period, rounds);
    if (!strcmp(words[1], "threads")) threads(period, rounds);
    return 0;
}
