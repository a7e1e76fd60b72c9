/* Runs two plugins of the same layout in turn, the second while its parent is stopped. */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

int main(void) {
    for (volatile int turn = 0; turn < 2; turn++) {
        if (turn) kill(getppid(), SIGSTOP);
        void *plugin = dlopen(turn ? "./blue.so" : "./red.so", RTLD_NOW);
        void (*enter)(double) = dlsym(plugin, "enter");
        printf("%p\n", enter);
        enter(turn ? 0.6 : 0.2);
        dlclose(plugin);
    }
    return kill(getppid(), SIGCONT);
}
