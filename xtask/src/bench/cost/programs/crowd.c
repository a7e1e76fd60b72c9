// Sleeping threads and sleeping processes, as many as the arguments say, beside two threads that
// keep waking each other.
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

static int there[2], back[2];

static void *sleep_forever(void *unused) {
    for (;;) pause();
}

static void *answer(void *unused) {
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;) {}
    abort();
}

int main(int count, char **words) {
    for (int left = atoi(words[2]); left > 0; left--)
        if (fork() == 0) sleep_forever(NULL);
    pthread_t thread;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 16);
    for (int left = atoi(words[1]); left > 0; left--)
        if (pthread_create(&thread, &small, sleep_forever, NULL)) abort();

    // On one CPU, each byte is a context switch.
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (sched_setaffinity(0, sizeof one, &one) || pipe(there) || pipe(back)) abort();
    if (pthread_create(&thread, &small, answer, NULL)) abort();
    for (char byte = 0; write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;) {}
    abort();
}
