// Sleeps for a second, and makes no other system call.
//
// It has no main, since even a static C library reads a link in /proc as it starts.

#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const struct timespec SECOND = {.tv_sec = 1};

void _start(void) {
    syscall(SYS_exit_group, syscall(SYS_nanosleep, &SECOND, NULL) != 0);
}
