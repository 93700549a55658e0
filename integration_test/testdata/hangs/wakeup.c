// Shutdown signals one worker where it should have woken all, and joins them.
#include <pthread.h>
#include <stdio.h>

enum { WORKERS = 8 };
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER, all_started = PTHREAD_COND_INITIALIZER;
static int started, stopping;

static void *worker(void *unused) {
  pthread_mutex_lock(&lock);
  if (++started == WORKERS) pthread_cond_signal(&all_started);
  while (!stopping) pthread_cond_wait(&has_work, &lock); // HERE
  pthread_mutex_unlock(&lock);
  return unused;
}

int main(void) {
  pthread_t threads[WORKERS];
  pthread_mutex_lock(&lock);
  for (int i = 0; i < WORKERS; i++) pthread_create(&threads[i], NULL, worker, NULL);
  while (started < WORKERS) pthread_cond_wait(&all_started, &lock);
  stopping = 1;
  pthread_cond_signal(&has_work);
  pthread_mutex_unlock(&lock);
  puts("ready");
  fflush(stdout);
  for (int i = 0; i < WORKERS; i++) pthread_join(threads[i], NULL); // HERE
  return 0;
}
