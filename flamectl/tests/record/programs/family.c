/* Works in a named thread, in a child, and in an orphaned grandchild. With an argument it starts a
   first child, and waits for the file "go" before any of them works. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>
#include "spin.h"

KEEP void *in_thread(void *unused) {
    pthread_setname_np(pthread_self(), "helper");
    spin(0.3);
    return unused;
}
KEEP void in_old_child(void) { spin(0.3); }
KEEP void in_new_child(void) { spin(0.3); }
KEEP void in_orphan(void) { spin(0.3); }

int main(int argc, char **argv) {
    int all_done[2];
    char byte;
    if (pipe(all_done)) return 1;
    int is_old_child = fork() == 0;
    close(creat("ready", 0600));
    while (argc > 1 && access("go", F_OK) != 0) usleep(10000);
    if (is_old_child) return in_old_child(), 0;
    if (fork() == 0) return in_new_child(), 0;
    if (fork() == 0) {
        if (fork() == 0) usleep(50000), in_orphan();
        return 0;
    }
    pthread_t thread;
    pthread_create(&thread, 0, in_thread, 0);
    pthread_join(thread, 0);
    close(all_done[1]);
    return read(all_done[0], &byte, 1);
}
