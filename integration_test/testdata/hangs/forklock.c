// A fork while another thread logs leaves the child a lock that nobody will release.
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t step;

static void *logger(void *unused) {
  pthread_mutex_lock(&log_lock);
  pthread_barrier_wait(&step);
  pthread_barrier_wait(&step);
  pthread_mutex_unlock(&log_lock);
  return unused;
}

static void log_start(void) {
  pthread_mutex_lock(&log_lock); // HERE
  pthread_mutex_unlock(&log_lock);
}

int main(void) {
  pthread_t thread;
  pthread_barrier_init(&step, NULL, 2);
  pthread_create(&thread, NULL, logger, NULL);
  pthread_barrier_wait(&step);
  if (fork() == 0) {
    log_start();
    return 0;
  }
  pthread_barrier_wait(&step);
  pthread_join(thread, NULL);
  puts("ready");
  fflush(stdout);
  wait(NULL); // HERE
  return 0;
}
