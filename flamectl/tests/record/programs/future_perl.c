/* Exports what an interpreter does, with a version that does not exist. */
#include "spin.h"

const char PL_version = 98;
KEEP void Perl_runops_standard(void) { spin(0.5); }

int main(void) {
    Perl_runops_standard();
    return 0;
}
