/* Each rank prints its number, the number of ranks, its host and the CPUs that it may use: "0 2 n1 0,1". */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size;
    char host[256] = "";
    cpu_set_t allowed;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Barrier(MPI_COMM_WORLD);
    if (gethostname(host, sizeof host - 1) != 0 || sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
        perror("mpi-hello");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }

    /* One write for each line, so that the ranks' lines do not mix. */
    static char line[BUFSIZ];
    setvbuf(stdout, line, _IOLBF, sizeof line);
    printf("%d %d %s", rank, size, host);
    char separator = ' ';
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &allowed)) {
            printf("%c%d", separator, cpu);
            separator = ',';
        }
    }
    printf("\n");
    return MPI_Finalize();
}
