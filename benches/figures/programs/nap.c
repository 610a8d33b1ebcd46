// A case whose length the benchmark sets for each worker, while the job runs.
//
// It adds a byte to the file started.PID, where PID is its worker's. It then sleeps for about the
// seconds in the file length.PID, or for about one second if there is no such file.

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(void) {
    char name[32];
    snprintf(name, sizeof name, "started.%d", getppid());
    if (write(open(name, O_WRONLY | O_CREAT | O_APPEND, 0666), ".", 1) != 1) return 1;

    double seconds = 1;
    snprintf(name, sizeof name, "length.%d", getppid());
    FILE *length = fopen(name, "r");
    if (length && fscanf(length, "%lf", &seconds) != 1) return 1;

    // Cases of one length would end together and share messages, which would flatter rank 0.
    srand48(getpid());
    return usleep(seconds * (0.5 + drand48()) * 1e6) != 0;
}
