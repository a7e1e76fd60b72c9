// Writes, runs and deletes N copies of itself. In the copy `job-00042`, the work is in `work_00042`.
// A copy is deleted after 200 more have run, so later ones get its inode.
#include "work.h"

#include <fcntl.h>

#define KEPT 200

static char image[1 << 20];

SEPARATE void work_XXXXX(void) { spin(2000); }

static char *path_of(unsigned short number) {
    static char path[16];
    snprintf(path, sizeof path, "./job-%05hu", number);
    return path;
}

int main(int count, char **words) {
    if (count == 1) {
        work_XXXXX();
        return 0;
    }
    long size = read(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), image, sizeof image);
    // The symbol's name comes after this literal.
    char *symbol = NULL;
    for (char *at = image; (at = memmem(at, image + size - at, "work_XXXXX", 10)); at++) symbol = at;
    CHECK(symbol);
    int total = atoi(words[1]);
    for (int i = 0; i < total + KEPT; i++) {
        if (i >= KEPT) CHECK(unlink(path_of(i - KEPT)) == 0);
        if (i >= total) continue;
        memcpy(symbol + strlen("work_"), path_of(i) + strlen("./job-"), 5);
        int file = open(path_of(i), O_WRONLY | O_CREAT | O_EXCL, 0755);
        CHECK(write(file, image, size) == size && close(file) == 0);
        start(path_of(i));
        wait_for_children();
    }
}
