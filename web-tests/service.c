// Serves a request every few milliseconds. After SIGUSR1, it also checks a quota for each.
#include <signal.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa))
#define WORK(units) for (long i = 0; i < (units) * 500000L; i++) state = state * 31 + i

static volatile unsigned long state;
static volatile sig_atomic_t has_quota;

static void regress(int signal) { has_quota = 1; }

SEPARATE void parse_request(void) { WORK(2); }
SEPARATE void check_quota(void) { WORK(20); }

int main(void) {
    signal(SIGUSR1, regress);
    for (;;) {
        parse_request();
        if (has_quota) check_quota();
        usleep(15000);
    }
}
