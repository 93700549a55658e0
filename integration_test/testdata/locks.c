// Deadlocks that need more than a plain mutex. The argument picks one: inherit, retake or join.
#include "fixture.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

pthread_mutex_t left = PTHREAD_MUTEX_INITIALIZER, right = PTHREAD_MUTEX_INITIALIZER;
pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
pthread_barrier_t both;
pthread_t first;

void *crosses(void *unused) {
  pthread_mutex_lock(&right);
  pthread_barrier_wait(&both);
  pthread_mutex_lock(&left);
  return unused;
}

// Is signalled, and then cannot take `left` back.
void *retakes(void *unused) {
  pthread_mutex_lock(&right);
  pthread_mutex_lock(&left);
  pthread_barrier_wait(&both);
  pthread_cond_wait(&changed, &left);
  return unused;
}

void *joins_main(void *unused) {
  pthread_mutex_lock(&right);
  pthread_barrier_wait(&both);
  pthread_join(first, NULL);
  return unused;
}

int main(int argc, char **argv) {
  const char *which = argc > 1 ? argv[1] : "inherit";
  pthread_t other;
  first = pthread_self();
  pthread_barrier_init(&both, NULL, 2);
  if (!strcmp(which, "inherit")) {
    pthread_mutexattr_t kind;
    pthread_mutexattr_init(&kind);
    pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
    pthread_mutex_init(&left, &kind);
    pthread_mutex_init(&right, &kind);
    pthread_mutex_lock(&left);
    pthread_create(&other, NULL, crosses, NULL);
    pthread_barrier_wait(&both);
  } else if (!strcmp(which, "retake")) {
    pthread_create(&other, NULL, retakes, NULL);
    pthread_barrier_wait(&both);
    pthread_mutex_lock(&left);
    pthread_cond_signal(&changed);
  } else {
    pthread_create(&other, NULL, joins_main, NULL);
    pthread_barrier_wait(&both);
  }
  puts("ready");
  fflush(stdout);
  pthread_mutex_lock(&right);
}
