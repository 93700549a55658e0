// reexec NEXT SELF: runs in a function called IMAGE for a moment, and then a
// thread replaces the program with NEXT. Two builds differ only in that name,
// and have the same addresses.
#include "fixture.h"

static char **arguments;

KEEP void *IMAGE(void *replace) {
    usleep(replace ? 3000 : 1000000);
    if (replace) execl(arguments[1], arguments[1], arguments[2], arguments[1], "quiet", NULL);
    AFTER;
    return NULL;
}

#define QUOTE(x) #x
#define NAME(x) QUOTE(x)

int main(int argc, char **argv) {
    arguments = argv;
    if (argc == 3) say("ready");
    for (int i = 0; i < 4; i++) spawn(NAME(IMAGE), IMAGE, NULL);
    spawn(NAME(IMAGE), IMAGE, argv);
    for (;;) pause();
}
