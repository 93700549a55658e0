// bursts RUN SLEEP: computes for RUN microseconds and then sleeps for SLEEP, over and over.
#include "fixture.h"

KEEP void burst(double length) {
    for (double until = seconds() + length; seconds() < until;) {}
}

int main(UNUSED int argc, char **argv) {
    say("ready");
    for (;;) {
        burst(atof(argv[1]) / 1e6);
        usleep(atoi(argv[2]));
    }
}
