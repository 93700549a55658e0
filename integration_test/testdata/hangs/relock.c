// An early return forgets to unlock, so the next call waits for its own thread.
#include <pthread.h>
#include <stdio.h>

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;

static int lookup(int key) {
  pthread_mutex_lock(&cache_lock); // HERE
  if (key < 0) return -1;
  pthread_mutex_unlock(&cache_lock);
  return key;
}

int main(void) {
  lookup(-1);
  puts("ready");
  fflush(stdout);
  return lookup(1);
}
