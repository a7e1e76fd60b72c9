/* Exports what an interpreter does, with a version that does not exist. */
#include "spin.h"

const char header[] = "X-Powered-By: PHP/9.9.0";
char executor_globals[4096];
KEEP void execute_ex(void) { spin(0.5); }

int main(void) {
    execute_ex();
    return 0;
}
