/* Works in a signal handler inside another. With an argument they run on a stack of their own. */
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include "spin.h"

static volatile int is_done;

KEEP void inner_handler(int signal) { spin(1.5); }
KEEP void outer_handler(int signal) {
    raise(SIGUSR1);
    is_done = 1;
}
KEEP void interrupted(void) { while (!is_done) {} }

int main(int argc, char **argv) {
    if (argc > 1) sigaltstack(&(stack_t){.ss_sp = malloc(1 << 16), .ss_size = 1 << 16}, 0);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = inner_handler, .sa_flags = SA_ONSTACK}, 0);
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = outer_handler, .sa_flags = SA_ONSTACK}, 0);
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = 150000}, 0);
    interrupted();
    return 0;
}
