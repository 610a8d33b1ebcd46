// usage: lookups PROCESSES CALLS
//
// Starts that many processes at once, each of which looks up a path that many times.

#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int count, char **words) {
    if (count != 3) return 2;
    for (int processes = atoi(words[1]); processes > 0; processes--) {
        pid_t child = fork();
        if (child < 0) return 1;
        if (child > 0) continue;
        struct stat found;
        for (int calls = atoi(words[2]); calls > 0; calls--) stat(".", &found);
        return 0;
    }
    while (wait(NULL) > 0) {}
    return 0;
}
