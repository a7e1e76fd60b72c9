// Serves a request every few milliseconds. After SIGUSR1, check_quota takes twelve times as long.
#include <signal.h>
#include <unistd.h>

#define SEPARATE __attribute__((noipa))
#define WORK(units) for (long i = 0; i < (units) * 500000L; i++) state = state * 31 + i

static volatile unsigned long state;
static volatile sig_atomic_t quota_units = 1;

static void regress(int signal) { quota_units = 12; }

SEPARATE void parse_request(void) { WORK(2); }
SEPARATE void check_quota(void) { WORK(quota_units); }
SEPARATE void render_reply(void) { WORK(1); }

SEPARATE void handle_request(void) {
    parse_request();
    check_quota();
    render_reply();
    state++;
}

int main(void) {
    signal(SIGUSR1, regress);
    for (;;) {
        handle_request();
        usleep(15000);
    }
}
