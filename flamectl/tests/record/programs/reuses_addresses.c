/* Closes a library, and runs generated code where its function was. */
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

/* mov ecx, 1 << 30; dec ecx; jnz .-2; ret */
static const unsigned char CODE[] = {0xb9, 0, 0, 0, 0x40, 0xff, 0xc9, 0x75, 0xfc, 0xc3};

int main(void) {
    void *library = dlopen("./libmoved.so", RTLD_NOW);
    char *function = dlsym(library, "checkout");
    dlclose(library);
    char *page = (char *)((uintptr_t)function & ~4095ul);
    mmap(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(function, CODE, sizeof CODE);
    ((void (*)(void))function)();
    return 0;
}
