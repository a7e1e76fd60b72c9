// Starts N threads, each with a name of its own. Each works at its start, and again once all are there.
#include "work.h"

#include <pthread.h>

static pthread_barrier_t all_there;

SEPARATE void work(void) { spin(200); }

static void *run(void *number) {
    char name[16];
    snprintf(name, sizeof name, "thread-%hu", (unsigned short)(long)number);
    pthread_setname_np(pthread_self(), name);
    work();
    pthread_barrier_wait(&all_there);
    work();
    return NULL;
}

int main(int count, char **words) {
    long total = atol(words[1]);
    pthread_t *threads = calloc(total, sizeof *threads);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 64 << 10);
    pthread_barrier_init(&all_there, NULL, total);
    for (long i = 0; i < total; i++) CHECK(pthread_create(&threads[i], &small, run, (void *)i) == 0);
    for (long i = 0; i < total; i++) pthread_join(threads[i], NULL);
}
