/* Spends a second in the kernel. */
#include <fcntl.h>
#include <unistd.h>
#include "spin.h"

static char buffer[1 << 22];

KEEP long read_zeros(int file) { return read(file, buffer, sizeof buffer); }

int main(void) {
    int file = open("/dev/zero", O_RDONLY);
    while (cpu_seconds() < 1) read_zeros(file);
    return 0;
}
