/* Sets a title as servers do, and forks two workers that spin for argv[1] seconds. */
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "spin.h"

int main(int count, char **arguments) {
    double seconds = count > 1 ? atof(arguments[1]) : 0;
    strncpy(arguments[0], "SECRET", strlen(arguments[0]));
    prctl(PR_SET_NAME, "titled");
    for (int worker = 0; worker < 2; worker++) {
        if (fork() == 0) {
            prctl(PR_SET_PDEATHSIG, 9);
            spin(seconds);
            return 0;
        }
    }
    while (wait(NULL) > 0) {}
}
