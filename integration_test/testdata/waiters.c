// waiters COUNT sleep|pipe|FILE: so many threads sleep, read one empty pipe, or wait for the lock on FILE.
#include "fixture.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

int ends[2];

void *await(void *path) {
  char byte;
  if (!strcmp(path, "sleep")) return (void *)(long)pause();
  if (!strcmp(path, "pipe")) return (void *)read(ends[0], &byte, 1);
  flock(open(path, O_RDWR | O_CREAT, 0600), LOCK_EX);
  pause();
  return NULL;
}

int main(int argc, char **argv) {
  pthread_attr_t small;
  pthread_t thread;
  if (argc < 3 || pipe(ends)) return 1;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 65536);
  for (int i = atoi(argv[1]); i > 0; i--) pthread_create(&thread, &small, await, argv[2]);
  puts("ready");
  fflush(stdout);
  pause();
}
