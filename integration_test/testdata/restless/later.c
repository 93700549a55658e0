//go:build cgo

#include <pthread.h>
#include <unistd.h>

#include "_cgo_export.h"

void call_back_later(uintptr_t handle) {
    usleep(1000);
    release(handle);
}

static void *run(void *handle) {
    call_back_later((uintptr_t)handle);
    return NULL;
}

void call_back_from_thread(uintptr_t handle) {
    pthread_t thread;
    if (pthread_create(&thread, NULL, run, (void *)handle) == 0) {
        pthread_detach(thread);
    } else {
        run((void *)handle);
    }
}
