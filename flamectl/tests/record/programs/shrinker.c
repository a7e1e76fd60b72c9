/* Runs libchain.so while cutting off and restoring the part of its file that is not loaded. */
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static char contents[1 << 20];

static void *shrink(void *unused) {
    int file = open("libchain.so", O_RDWR);
    long size = read(file, contents, sizeof contents), loaded = 0;
    Elf64_Ehdr *header = (void *)contents;
    Elf64_Phdr *segments = (void *)(contents + header->e_phoff);
    for (int index = 0; index < header->e_phnum; index++)
        if (segments[index].p_type == PT_LOAD) loaded = segments[index].p_offset + segments[index].p_filesz;
    long kept = (loaded + 4095) & -4096;
    while (ftruncate(file, kept) == 0 && pwrite(file, contents + kept, size - kept, kept) > 0) usleep(500);
    return unused;
}

int main(void) {
    int (*run)(void) = dlsym(dlopen("./libchain.so", RTLD_NOW), "library_main");
    pthread_t thread;
    pthread_create(&thread, 0, shrink, 0);
    return run();
}
