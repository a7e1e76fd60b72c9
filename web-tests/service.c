// Serves 40 requests a second. After SIGUSR1, it also checks a quota for each.
// Work and pauses go by the clock, so that it takes the same cores while the machine's speed drifts.
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa))
#define WORK(length)                                                                \
    for (long end = microseconds(CLOCK_THREAD_CPUTIME_ID) + (length);               \
         microseconds(CLOCK_THREAD_CPUTIME_ID) < end;)                              \
        for (long i = 0; i < 200000; i++) state = state * 31 + i

enum { PERIOD = 25000 };

static volatile unsigned long state;
static volatile sig_atomic_t has_quota;

static void regress(int signal) { has_quota = 1; }

static long microseconds(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

SEPARATE void parse_request(void) { WORK(2000); }
SEPARATE void check_quota(void) { WORK(10000); }

int main(void) {
    signal(SIGUSR1, regress);
    for (;;) {
        parse_request();
        if (has_quota) check_quota();
        usleep(PERIOD - microseconds(CLOCK_MONOTONIC) % PERIOD);
    }
}
