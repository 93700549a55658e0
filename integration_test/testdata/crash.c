// Writes through a null pointer in main > close_books > settle, once it has read a line.
// Given an argument, it first maps so many files that the kernel leaves NT_FILE out of its core.
#include "fixture.h"
#include <sys/mman.h>

volatile int *nowhere;

KEEP void settle(void) {
    char line[16];
    say("ready");
    if (read(0, line, sizeof line) > 0) *nowhere = 1; // in settle
    AFTER;
}

KEEP void close_books(void) {
    settle();
    AFTER;
}

int main(int argc, char **argv) {
    if (argc > 1) {
        char name[240] = "";
        int file = memfd_create(memset(name, 'x', sizeof name - 1), 0);
        for (int i = 0; i < 20000; i++) mmap(NULL, 4096, PROT_NONE, MAP_SHARED, file, 0);
    }
    close_books();
    AFTER;
    return 0;
}
