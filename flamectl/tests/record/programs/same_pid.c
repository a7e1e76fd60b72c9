/* Runs ./red and ./blue in turn, always under pid 500. */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
    pid_t pid = 500;
    struct clone_args wanted = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&pid, .set_tid_size = 1};
    for (int round = 0; round < 10; round++) {
        const char *program = round % 2 ? "./blue" : "./red";
        if (syscall(SYS_clone3, &wanted, sizeof wanted) == 0) execl(program, program, "0.1", NULL);
        if (wait(0) != pid) return 1;
    }
    return 0;
}
