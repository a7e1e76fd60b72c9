/* Its main thread exits, and another goes on for the given time. */
#include <pthread.h>
#include <stdlib.h>
#include "spin.h"

KEEP void *survivor(void *seconds) {
    spin(atof(seconds));
    return 0;
}

int main(int argc, char **argv) {
    pthread_t thread;
    pthread_create(&thread, 0, survivor, argv[1]);
    pthread_exit(0);
}
