/* Frames that are hard to leave: a switch, a realigned stack, alloca, and a signal handler that
   the C library's sort calls back into. */
#include <alloca.h>
#include <signal.h>
#include <stdlib.h>
#include "spin.h"

static volatile int sink;

static KEEP void leaf(void *used) { spin(0.05); }

static KEEP void with_alloca(int size) { leaf(alloca(size)); }

static KEEP void realigned(int size) {
    _Alignas(64) char aligned[64];
    with_alloca(size);
    sink = *(volatile char *)aligned;
}

static KEEP void with_both(int size) {
    _Alignas(64) char aligned[64];
    leaf(aligned);
    leaf(alloca(size));
}

static KEEP int with_switch(int choice) {
    switch (choice) {
    case 0: realigned(100); return 3;
    case 1: realigned(200); return sink;
    case 2: with_alloca(300); return 5;
    case 3: leaf(0); return 8;
    case 4: sink++; with_alloca(500); return 13;
    default: return 0;
    }
}

static KEEP int compare(const void *a, const void *b) {
    for (int choice = 0; choice < 5; choice++) sink = with_switch(choice);
#ifdef BOTH
    with_both(64);
#endif
    return 0;
}

static KEEP void handler(int signal) {
    int pair[2] = {0};
    qsort(pair, 2, sizeof *pair, compare);
}

int main(void) {
    signal(SIGUSR1, handler);
    while (cpu_seconds() < 0.4) raise(SIGUSR1);
    return 0;
}
