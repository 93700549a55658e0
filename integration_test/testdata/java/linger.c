// Preloaded, it keeps a process in its exit for ever.
#include <stdio.h>
#include <unistd.h>

__attribute__((destructor)) static void linger(void) {
    puts("ready");
    fflush(stdout);
    for (;;) pause();
}
