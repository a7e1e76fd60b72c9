/* A known call chain on the main thread, and then on another. */
#include <pthread.h>
#include "spin.h"

static KEEP void inner(void) { spin(0.2); }
static KEEP void middle(void) { inner(); }
static KEEP void outer(void) { middle(); }

static KEEP void *worker(void *unused) {
    outer();
    return unused;
}

int main(void) {
    pthread_t thread;
    outer();
    pthread_create(&thread, 0, worker, 0);
    return pthread_join(thread, 0);
}
