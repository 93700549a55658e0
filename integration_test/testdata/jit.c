// Generates a function, names it twice in a perf map among damaged lines, and
// blocks below it.
#include "fixture.h"

#include <sys/mman.h>

KEEP void rest(void) {
    say("ready");
    pause();
    AFTER;
}

int main(void) {
    // push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret
    static const char code[] = "\x55\x48\x89\xe5\xff\xd7\x5d\xc3";
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), path[64];
    memcpy(page, code, sizeof code);
    sprintf(path, "/tmp/perf-%d.map", getpid());
    FILE *map = fopen(path, "w");
    fprintf(map, "%lx 100 older name\nnonsense\n0x%lx 0x8 newer name\r\nzz 1 bad\n%lx 8 half writ", (long)page, (long)page, (long)page);
    fclose(map);
    ((void (*)(void (*)(void)))page)(rest);
    AFTER;
}
