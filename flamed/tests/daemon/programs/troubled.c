// A service that is well until the file in its second argument exists. The first says what then ails it.
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static const char *trouble;
static volatile int calls;
static pthread_mutex_t stock = PTHREAD_MUTEX_INITIALIZER, idle = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;

static int is_troubled(void) { return access(trouble, F_OK) == 0; }

static void start(void *(*work)(void *), long argument, int threads) {
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    for (pthread_t thread; threads > 0; threads--)
        if (pthread_create(&thread, &small, work, (void *)argument)) abort();
}

KEPT void *await_job(void *unused) {
    pthread_mutex_lock(&idle);
    for (;;) pthread_cond_wait(&never, &idle);
}

KEPT void reserve_stock(void) {
    int locks = is_troubled();
    if (locks) pthread_mutex_lock(&stock);
    usleep(20000);
    if (locks) pthread_mutex_unlock(&stock);
    calls++;
}

KEPT void *take_orders(void *unused) {
    for (;;) reserve_stock(), usleep(1000);
}

KEPT void *await_request(void *socket) {
    for (char byte; read((long)socket, &byte, 1) == 1;) {
        // Threads that kept in step would count as one, and the tests have only a few looks at them.
        if (is_troubled()) usleep(400000 + random() % 200000);
        if (write((long)socket, &byte, 1) != 1) abort();
    }
    abort();
}

KEPT void ask_peer(int socket) {
    char byte = 0;
    struct pollfd answer = {socket, POLLIN};
    if (write(socket, &byte, 1) != 1) abort();
    // Clients wait in both ways.
    if (socket % 4 < 2) poll(&answer, 1, -1);
    if (read(socket, &byte, 1) != 1) abort();
}

KEPT void *keep_asking(void *socket) {
    for (;;) ask_peer((long)socket), usleep(random() % 50000);
}

static void start_peers(void) {
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, length) || listen(listener, 8)) abort();
    getsockname(listener, (void *)&address, &length);
    for (int pair = 0; pair < 4; pair++) {
        int client = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(client, (void *)&address, length)) abort();
        start(await_request, accept(listener, NULL, NULL), 1);
        start(keep_asking, client, 1);
    }
}

static char *touch(size_t size) {
    char *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block == MAP_FAILED) abort();
    return memset(block, 1, size);
}

// It touches twenty times as much as is kept, at the addresses that are kept next.
KEPT void resize_image(void) { munmap(touch(6 << 20), 6 << 20), calls++; }
KEPT void remember_image(void) { touch(300 << 10), calls++; }

int main(int count, char **words) {
    trouble = words[2];
    start(await_job, 0, 40);
    if (!strcmp(words[1], "lock")) start(take_orders, 0, 5);
    if (!strcmp(words[1], "peer")) start_peers();
    if (!strcmp(words[1], "leak")) {
        touch(16 << 20);
        for (int kept = 0;; usleep(5000)) {
            resize_image();
            if (is_troubled() && kept++ < 512) remember_image();
        }
    }
    if (!strcmp(words[1], "fork")) {
        touch(64 << 20);
        while (!is_troubled()) usleep(10000);
        for (int workers = 4; workers > 0 && fork() > 0; workers--) {}
    }
    if (!strcmp(words[1], "deadlock")) {
        start(await_job, 0, 1000);
        pthread_mutex_lock(&stock);
        start(take_orders, 0, 2);
    }
    for (;;) pause();
}
