// An event loop that idles in epoll_wait, and does what each line of its input says.
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define KEEP __attribute__((noinline))

static pthread_mutex_t stock = PTHREAD_MUTEX_INITIALIZER, orders = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both;
static volatile long sink;

// It goes by CPU time, so that a loaded machine does not shorten its work.
KEEP static void rebuild_index(long ms) {
    for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
        for (int i = 0; i < 500000; i++) sink += i;
}

KEEP static void call_backend(long ms) {
    usleep(ms * 1000); // the sleep
}

KEEP static void *take_stock(void *unused) {
    pthread_mutex_lock(&stock); // the queue
    pthread_mutex_unlock(&stock);
    return unused;
}

KEEP static void *hold_stock(void *ms) {
    pthread_t waiters[3];
    pthread_mutex_lock(&stock);
    for (int i = 0; i < 3; i++) {
        pthread_create(&waiters[i], NULL, take_stock, NULL);
        pthread_detach(waiters[i]);
        usleep((long)ms * 1000 / 3);
    }
    pthread_mutex_unlock(&stock);
    return NULL;
}

KEEP static void *cross(void *reversed) {
    pthread_mutex_lock(reversed ? &orders : &stock);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(reversed ? &stock : &orders);
    return NULL;
}

KEEP static void *idle(void *unused) {
    pause();
    return unused;
}

static void start(void *(*work)(void *), long argument) {
    pthread_t thread;
    pthread_create(&thread, NULL, work, (void *)argument);
    pthread_detach(thread);
}

KEEP static void handle(void) {
    char line[64] = "", verb[16] = "";
    long n = 0;
    if (read(0, line, sizeof line - 1) <= 0) exit(0);
    sscanf(line, "%15s %ld", verb, &n);
    if (!strcmp(verb, "spin")) rebuild_index(n);
    if (!strcmp(verb, "sleep")) call_backend(n);
    if (!strcmp(verb, "hold")) start(hold_stock, n);
    if (!strcmp(verb, "grow")) sink = *(char *)memset(malloc(n << 20), 1, n << 20);
    if (!strcmp(verb, "exit")) exit(n);
    for (long i = 0; !strcmp(verb, "threads") && i < n; i++) start(idle, 0);
    for (long i = 0; !strcmp(verb, "deadlock") && i < 2; i++) start(cross, i);
    puts("done");
}

KEEP static void serve(void) {
    struct epoll_event event = {.events = EPOLLIN};
    int set = epoll_create1(0);
    epoll_ctl(set, EPOLL_CTL_ADD, 0, &event);
    for (;;)
        if (epoll_wait(set, &event, 1, 20) > 0) // the wait
            handle();
}

int main(void) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    pthread_barrier_init(&both, NULL, 2);
    puts("ready");
    serve();
}
