// Healthy: six threads take turns on one priority-inheritance mutex.
#include "fixture.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

pthread_mutex_t turn;

void *take_turns(void *unused) {
  for (;;) {
    pthread_mutex_lock(&turn);
    for (volatile int i = 0; i < 2000; i++) {}
    pthread_mutex_unlock(&turn);
  }
  return unused;
}

int main(void) {
  pthread_mutexattr_t kind;
  pthread_t thread;
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
  pthread_mutex_init(&turn, &kind);
  for (int i = 0; i < 6; i++) pthread_create(&thread, NULL, take_turns, NULL);
  puts("ready");
  fflush(stdout);
  pause();
}
