/* Works as user 4321: as itself, while not dumpable, and with root's saved id. */
#define _GNU_SOURCE
#include <sys/prctl.h>
#include <unistd.h>
#include "spin.h"

KEEP void with_saved_root(void) { spin(0.2); }
KEEP void not_dumpable(void) { spin(0.2); }
KEEP void as_itself(void) { spin(0.2); }

int main(void) {
    if (setresuid(4321, 4321, 0) || prctl(PR_SET_DUMPABLE, 1)) return 1;
    with_saved_root();
    if (setresuid(4321, 4321, 4321) || prctl(PR_SET_DUMPABLE, 0)) return 1;
    not_dumpable();
    if (prctl(PR_SET_DUMPABLE, 1)) return 1;
    as_itself();
    return 0;
}
