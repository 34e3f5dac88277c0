/* Preloaded into a server, this makes writing or syncing the log's increments fail for as long as
 * a file named fail-write or fail-sync is in the working directory. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int must_fail(int descriptor, const char *trigger) {
    char link[64], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    return access(trigger, F_OK) == 0 && readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".incr");
}

/* As on a full disk, a few bytes get through before the error. */
ssize_t write(int descriptor, const void *bytes, size_t count) {
    static int is_full;
    if (!must_fail(descriptor, "fail-write")) return syscall(SYS_write, descriptor, bytes, count);
    if (!is_full++) return syscall(SYS_write, descriptor, bytes, count / 2);
    errno = ENOSPC;
    return -1;
}

int fdatasync(int descriptor) {
    if (!must_fail(descriptor, "fail-sync")) return syscall(SYS_fdatasync, descriptor);
    errno = EIO;
    return -1;
}
