// split compute|syscalls|deep MICROSECONDS: spends three quarters of its time in
// major and one in minor, which computes, makes short system calls, or computes
// under 1,000 frames. A round of both lasts about MICROSECONDS. Another thread
// sleeps. Each line of input is answered with minor's true share since the last one.
#include "fixture.h"

static volatile unsigned long sink;
static volatile double in_major, in_minor;
static int calls;

// The clock is read inside the functions, so that nearly no time is outside them.
KEEP double major(double until) {
    for (double now;;) {
        for (int i = 0; i < 100; i++) sink++;
        if ((now = seconds()) >= until) return now;
    }
}

KEEP double minor(double until) {
    for (double now;;) {
        if (calls) syscall(SYS_getppid);
        else for (int i = 0; i < 100; i++) sink++;
        if ((now = seconds()) >= until) return now;
    }
}

KEEP double descend(int depth, double until) {
    double end = depth ? descend(depth - 1, until) : minor(until);
    sink++;
    return end;
}

KEEP void *doze(void *unused) {
    for (char line[64]; fgets(line, sizeof line, stdin); in_major = in_minor = 0) {
        printf("share %f\n", in_minor / (in_major + in_minor));
        fflush(stdout);
    }
    for (;;) pause();
    return unused;
}

// Time off the CPU would count for whichever function it fell in.
static double bounded(double time, double round) { return time < 4 * round + 1e-5 ? time : 0; }

int main(UNUSED int argc, char **argv) {
    calls = !strcmp(argv[1], "syscalls");
    int deep = !strcmp(argv[1], "deep");
    double round = atof(argv[2]) / 1e6, debt = 0;
    spawn("dozer", doze, NULL);
    say("ready");
    for (double start = seconds();;) {
        // major makes up for whatever minor took too long.
        double middle = major(start + 0.75 * round + debt), until = middle + 0.25 * round;
        double end = deep ? descend(1000, until) : minor(until);
        double first = bounded(middle - start, round), second = bounded(end - middle, round);
        if (first && second) {
            in_major += first, in_minor += second;
            debt += (3 * second - first) / 64;
        }
        start = end;
    }
}
