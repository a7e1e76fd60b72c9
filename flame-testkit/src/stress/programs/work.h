// What the workloads share. Each does its counted work in a function whose name starts with `work`.
#define _GNU_SOURCE
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa))
#define CHECK(condition) \
    do { \
        if (!(condition)) { \
            perror(#condition); \
            exit(1); \
        } \
    } while (0)

static inline long microseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

// Takes this much CPU time, however fast and busy the machine is.
static inline __attribute__((always_inline)) void spin(long duration) {
    long end = microseconds(CLOCK_THREAD_CPUTIME_ID) + duration;
    while (microseconds(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 10000; i++) {}
}

// Starts a program without arguments.
static inline void start(char *path) {
    pid_t child;
    CHECK(posix_spawn(&child, path, NULL, NULL, (char *[]){path, NULL}, environ) == 0);
}

static inline void wait_for_children(void) {
    for (int status; wait(&status) > 0;) CHECK(status == 0);
}
