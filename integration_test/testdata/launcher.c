// launcher PROGRAM COUNT starts a set-uid copy of itself many times, through a
// wrapper, and prints how many of them lacked their rights.
#include "fixture.h"

#include <sys/wait.h>

// Long arguments keep execve busy before it decides on the rights.
static void start(char *program, char *role, char *next) {
    static char padding[100000];
    memset(padding, 'x', sizeof padding - 1);
    execl(program, program, role, next, padding, padding, padding, padding, NULL);
    _exit(2);
}

// A launch is spared for 20 ms of CPU time. It needs about 2, but a virtual
// machine can charge it for time that the host took.
static int outlasted_its_launch(void) { return clock() >= CLOCKS_PER_SEC / 50; }

int main(UNUSED int argc, char **argv) {
    if (!strcmp(argv[1], "check")) return geteuid() == getuid() && !outlasted_its_launch();
    if (!strcmp(argv[1], "wrap")) start(argv[2], "check", "");
    int lacking = 0;
    for (int i = atoi(argv[2]), status; i > 0; i--) {
        if (fork() == 0) {
            for (double begun = seconds(); seconds() - begun < i % 20 * 100e-6;) {}
            if (i % 2) start(argv[0], "wrap", argv[1]);
            start(argv[1], "check", "");
        }
        wait(&status);
        lacking += status != 0;
    }
    printf("lacking %d\n", lacking);
}
