/* Exports what an interpreter does, with a version that does not exist. */
#include "spin.h"

const char ruby_version[16] = "9.9.0";
const int ruby_patchlevel = 0;
KEEP void rb_current_receiver(void) { spin(0.5); }

int main(void) {
    rb_current_receiver();
    return 0;
}
