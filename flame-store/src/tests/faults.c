// Preloaded: at the FAULT_AT-th change to a file, the process is killed or finds the disk full.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool is_refused(bool takes_space) {
    static atomic_long changes;
    if (++changes != atol(getenv("FAULT_AT"))) return false;
    syscall(SYS_write, STDOUT_FILENO, "\nfault\n", 7);
    if (strcmp(getenv("FAULT"), "kill") == 0) raise(SIGKILL);
    // So that a hang ends as a failure.
    alarm(60);
    if (takes_space) errno = ENOSPC;
    return takes_space;
}

ssize_t write(int fd, const void *bytes, size_t size) {
    if (fd > STDERR_FILENO && is_refused(true)) return -1;
    return syscall(SYS_write, fd, bytes, size);
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset) {
    return is_refused(true) ? -1 : syscall(SYS_pwrite64, fd, bytes, size, offset);
}

int open64(const char *path, int flags, ...) {
    mode_t mode = 0;
    if (flags & O_CREAT) {
        va_list rest;
        va_start(rest, flags);
        mode = va_arg(rest, mode_t);
        va_end(rest);
        if (access(path, F_OK) != 0 && is_refused(true)) return -1;
    }
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

int mkdir(const char *path, mode_t mode) {
    if (access(path, F_OK) != 0 && is_refused(true)) return -1;
    return syscall(SYS_mkdirat, AT_FDCWD, path, mode);
}

int ftruncate64(int fd, off64_t size) {
    is_refused(false);
    return syscall(SYS_ftruncate, fd, size);
}

int rename(const char *from, const char *to) {
    is_refused(false);
    return syscall(SYS_renameat, AT_FDCWD, from, AT_FDCWD, to);
}

int unlink(const char *path) {
    is_refused(false);
    return syscall(SYS_unlinkat, AT_FDCWD, path, 0);
}
