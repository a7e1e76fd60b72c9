/* Opens, uses and closes two plugins in turn, and prints the addresses that they had. */
#include <dlfcn.h>
#include <stdio.h>
#include "spin.h"

KEEP void use(const char *path) {
    void *plugin = dlopen(path, RTLD_NOW);
    void (*enter)(double) = dlsym(plugin, "enter");
    printf("%p\n", enter);
    enter(0.05);
    dlclose(plugin);
}
KEEP void use_red(void) { use("./red.so"); }
KEEP void use_blue(void) { use("./blue.so"); }

int main(void) {
    for (int round = 0; round < 15; round++) use_red(), use_blue();
    return 0;
}
