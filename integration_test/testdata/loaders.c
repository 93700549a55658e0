// Loads code in the ways that are not a whole file mapped from its start, and waits inside it.
// A LIBRARY is library.c, linked with -nostdlib -e library_entry.
//
//   archive FILE OFFSET OFFSET  maps two libraries from inside a file, as Android does from an APK
//   anonymous LIBRARY           copies each segment into anonymous memory, as unpackers do
//   pieces LIBRARY              copies each segment into a memfd of its own, as others do
//   block LIBRARY               copies all of it into one mapping with every right
//   again LIBRARY               maps its code a second time, far from the rest, as node does
//   whole                       moves every segment of this program to anonymous memory
//   program FILE                unpacks a static x86-64 program, and runs it in place of this one
//   private FILE                does so with private mappings, which a core leaves out
#include "fixture.h"
#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>

typedef void (*entry)(void (*)(void));
enum { PAGE = 4096, ROOM = 1 << 20, ALL = PROT_READ | PROT_WRITE | PROT_EXEC };
enum way { MAPPED, ANONYMOUS, PIECES, PRIVATE_PIECES, BLOCK };

static struct {
    ElfW(Ehdr) file;
    ElfW(Phdr) segments[32];
} head;

static int rights(const ElfW(Phdr) *s) { return PROT_READ | (s->p_flags & PF_X ? PROT_EXEC : 0) | (s->p_flags & PF_W ? PROT_WRITE : 0); }

static char *map(char *at, size_t size, int prot, int file, off_t offset) {
    at = mmap(at, size, prot, MAP_PRIVATE | (at ? MAP_FIXED : 0) | (file < 0 ? MAP_ANONYMOUS : 0), file, offset);
    if (at == MAP_FAILED) abort();
    return at;
}

static void fill(char *at, size_t size, int file, off_t offset) {
    if (pread(file, at, size, offset) != (ssize_t)size) abort();
}

// load returns the load bias.
static char *load(int file, off_t start, enum way way) {
    fill((char *)&head, sizeof head, file, start);
    char *bias = head.file.e_type == ET_EXEC ? NULL : map(NULL, ROOM, way == BLOCK ? ALL : PROT_NONE, -1, 0);
    for (ElfW(Phdr) *s = head.segments; s < head.segments + head.file.e_phnum; s++) {
        if (s->p_type != PT_LOAD) continue;
        size_t before = s->p_vaddr % PAGE, size = before + s->p_filesz;
        char *at = bias + s->p_vaddr - before;
        off_t offset = start + s->p_offset - before;
        if (way == MAPPED) {
            map(at, size, rights(s), file, offset);
            continue;
        }
        if (way != BLOCK) map(at, before + s->p_memsz, PROT_READ | PROT_WRITE, -1, 0);
        fill(at, size, file, offset);
        if (way == ANONYMOUS) mprotect(at, size, rights(s));
        if ((way == PIECES || way == PRIVATE_PIECES) && !(s->p_flags & PF_W)) {
            int piece = memfd_create("upx", 0);
            if (write(piece, at, size) != (ssize_t)size) abort();
            if (mmap(at, size, rights(s), MAP_FIXED | (way == PIECES ? MAP_SHARED : MAP_PRIVATE), piece, 0) != at) abort();
            close(piece);
        }
    }
    return bias;
}

static entry library(int file, off_t start, enum way way) {
    char *bias = load(file, start, way);
    return (entry)(bias + head.file.e_entry);
}

static entry mapped_again(int file) {
    // The second mapping lies below the first, with many others between them.
    load(file, 0, MAPPED);
    for (int i = 0; i < 40; i++) map(NULL, ROOM, i % 2 ? PROT_READ : PROT_NONE, -1, 0);
    ElfW(Phdr) *code = head.segments;
    while (!(code->p_flags & PF_X)) code++;
    char *room = map(NULL, ROOM, PROT_NONE, -1, 0);
    return (entry)(map(room + ROOM / 2, code->p_filesz, rights(code), file, code->p_offset) + head.file.e_entry - code->p_vaddr);
}

static int move_segments(struct dl_phdr_info *program, size_t size, void *unused) {
    for (const ElfW(Phdr) *s = program->dlpi_phdr; s < program->dlpi_phdr + program->dlpi_phnum; s++) {
        if (s->p_type != PT_LOAD) continue;
        char *at = (char *)(program->dlpi_addr + s->p_vaddr - s->p_vaddr % PAGE);
        size = (s->p_vaddr % PAGE + s->p_memsz + PAGE - 1) / PAGE * PAGE;
        char *copy = memcpy(map(NULL, size, PROT_READ | PROT_WRITE, -1, 0), at, size);
        mprotect(copy, size, rights(s));
        if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, at) != at) abort();
    }
    return 1;
}

#ifdef __x86_64__
static void run_program(int file, enum way way, char **argv, char **envp) {
    load(file, 0, way);
    while (*envp) envp++;
    for (ElfW(auxv_t) *aux = (void *)(envp + 1); aux->a_type; aux++) {
        if (aux->a_type == AT_PHNUM) aux->a_un.a_val = head.file.e_phnum;
        if (aux->a_type == AT_ENTRY) aux->a_un.a_val = head.file.e_entry;
        if (aux->a_type != AT_PHDR) continue;
        ElfW(Phdr) *first = head.segments;
        while (first->p_type != PT_LOAD) first++;
        aux->a_un.a_val = first->p_vaddr + head.file.e_phoff;
    }
    __asm__ volatile("mov %0, %%rsp; xor %%edx, %%edx; jmp *%1" : : "D"(argv - 1), "S"(head.file.e_entry));
}
#endif

KEEP void rest(void) {
    say("ready");
    for (;;) pause();
}

static entry second;

KEEP void between(void) {
    second(rest);
    AFTER;
}

#define MODE(name) if (!strcmp(argv[1], name))

int main(int argc, char **argv, char **envp) {
    int file = argc > 2 ? open(argv[2], O_RDONLY) : -1;
    MODE("archive") {
        entry first = library(file, atol(argv[3]), MAPPED);
        second = library(file, atol(argv[4]), MAPPED);
        first(between);
    }
    MODE("anonymous") library(file, 0, ANONYMOUS)(rest);
    MODE("pieces") library(file, 0, PIECES)(rest);
    MODE("block") library(file, 0, BLOCK)(rest);
    MODE("again") mapped_again(file)(rest);
    MODE("whole") {
        dl_iterate_phdr(move_segments, NULL);
        rest();
    }
#ifdef __x86_64__
    MODE("program") run_program(file, PIECES, argv, envp);
    MODE("private") run_program(file, PRIVATE_PIECES, argv, envp);
#endif
    return 1;
}
