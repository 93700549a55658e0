// What the C fixtures share.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// KEEP makes a function stay a function, and AFTER keeps the call before it
// from becoming a jump.
#ifdef __clang__
#define KEEP __attribute__((noinline))
#else
#define KEEP __attribute__((noipa))
#endif
#define AFTER __asm__ volatile("" ::: "memory")

#define UNUSED __attribute__((unused))

// Under Yama, gostack is only a sibling of the fixture.
__attribute__((constructor)) static void allow_tracing(void) { prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0); }

UNUSED static void say(const char *line) {
    char text[256];
    if (write(1, text, snprintf(text, sizeof text, "%s\n", line)) < 0) _exit(1);
}

UNUSED static pthread_t spawn(const char *name, void *(*function)(void *), void *argument) {
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 256 << 10);
    // A thread starts with its creator's name, and so has its own from the first.
    char own[16];
    prctl(PR_GET_NAME, own);
    prctl(PR_SET_NAME, name);
    if (pthread_create(&thread, &attributes, function, argument)) abort();
    prctl(PR_SET_NAME, own);
    return thread;
}

UNUSED static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec / 1e9;
}
