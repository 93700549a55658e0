// A library with one exported function and one hidden one.
#ifndef HIDDEN
#define HIDDEN library_hidden
#endif

static __attribute__((noinline)) void HIDDEN(void (*callback)(void)) {
    callback();
    __asm__ volatile("" ::: "memory");
}

void library_entry(void (*callback)(void)) {
    HIDDEN(callback);
    __asm__ volatile("" ::: "memory");
}
