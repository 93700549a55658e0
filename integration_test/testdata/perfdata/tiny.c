// The program behind tiny.data. It needs no library, so that the one file
// "tiny" names all of the recording. They were made on x86-64 with:
//
//   gcc -O1 -nostdlib -static -fno-omit-frame-pointer -Wl,--build-id,--eh-frame-hdr -o /opt/tiny tiny.c
//   perf record -e cpu-clock:u -c 5000000 --call-graph dwarf,128 -o tiny.data /opt/tiny
//
// The sections of tiny.data that describe the machine were then taken out.
// tiny.txt is what "perf script -F ip,sym" printed for it.
static volatile long sink;

__attribute__((noinline)) static void spin(long turns) {
    for (long i = 0; i < turns; i++) sink += i;
}

__attribute__((noinline)) static void heavy(void) {
    spin(150000000);
    sink++;
}

__attribute__((noinline)) static void light(void) {
    spin(50000000);
    sink++;
}

void _start(void) {
    __asm__ volatile(".cfi_undefined rip");
    heavy();
    light();
    __asm__ volatile("syscall" : : "a"(60), "D"(0));
}
