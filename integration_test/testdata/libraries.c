// Waits with a frame in each of the libraries that it is given, which are copies of library.c.
#include "fixture.h"
#include <dlfcn.h>

static char **paths;

KEEP void descend(void) {
    if (!*paths) {
        say("ready");
        for (;;) pause();
    }
    void (*entry)(void (*)(void)) = dlsym(dlopen(*paths++, RTLD_NOW), "library_entry");
    entry(descend);
    AFTER;
}

int main(int argc, char **argv) {
    paths = argv + 1;
    descend();
    AFTER;
    return 0;
}
