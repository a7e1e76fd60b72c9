/* Waits in known places, and prints how many microseconds each took by the clock. */
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "spin.h"

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

#define TIMED(call) ({ long start = now(); call; now() - start; })

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int there[2], back[2];

KEEP void long_nap(void) { usleep(30000); }
KEEP void short_nap(void) { usleep(10000); }
KEEP void work(void) { spin(0.02); }
KEEP void take_lock(void) { pthread_mutex_lock(&lock); }
KEEP void read_pipe(void) { if (read(there[0], &(char){0}, 1) != 1) abort(); }
KEEP void *sleep_forever(void *unused) { for (;;) pause(); return unused; }
KEEP void doze(void) { usleep(100); }

static void *hold_up(void *unused) {
    pthread_mutex_lock(&lock);
    if (write(back[1], "", 1) != 1) abort();
    usleep(400000);
    pthread_mutex_unlock(&lock);
    usleep(200000);
    if (write(there[1], "", 1) != 1) abort();
    return unused;
}

/* Far more waits than a budget allows, and so short that the time on the CPU must be taken off. */
static void *fidget(void *total) {
    prctl(PR_SET_NAME, "fidget");
    long start = now() - cpu_seconds() * 1e6;
    for (int round = 0; round < 20000; round++) doze();
    *(long *)total = now() - cpu_seconds() * 1e6 - start;
    return NULL;
}

int main(int count, char **words) {
    const char *job = count > 1 ? words[1] : "";
    long first = 0, second = 0;
    pthread_t threads[4];
    /* On a busy machine, this keeps a nap close to the length that it asks for. */
    if (!strcmp(job, "naps") || !strcmp(job, "restless"))
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
    if (!strcmp(job, "naps")) {
        for (int round = 0; round < 40; round++) {
            first += TIMED(long_nap());
            second += TIMED(short_nap());
        }
    } else if (!strcmp(job, "mixed")) {
        for (int round = 0; round < 40; round++) {
            first += TIMED(long_nap());
            second += TIMED(work());
        }
    } else if (!strcmp(job, "contended")) {
        if (pipe(there) || pipe(back)) abort();
        pthread_create(threads, NULL, hold_up, NULL);
        if (read(back[0], &(char){0}, 1) != 1) abort();
        first = TIMED(take_lock());
        second = TIMED(read_pipe());
    } else if (!strcmp(job, "restless")) {
        long totals[4] = {0};
        for (int it = 0; it < 4; it++) pthread_create(threads + it, NULL, fidget, totals + it);
        for (int it = 0; it < 4; it++) pthread_join(threads[it], NULL), first += totals[it];
    } else {
        for (int it = 0; it < 2; it++) pthread_create(threads + it, NULL, sleep_forever, NULL);
        sleep_forever(NULL);
    }
    printf("%ld %ld\n", first, second);
}
