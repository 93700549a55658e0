// A build step takes the build's lock, and runs a step that takes it too.
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>

static void lock_build(void) {
  flock(open("build.lock", O_CREAT | O_RDWR | O_CLOEXEC, 0600), LOCK_EX); // HERE
}

int main(int count, char **words) {
  char command[4096];
  if (count > 1) {
    puts("ready");
    fflush(stdout);
  }
  lock_build();
  snprintf(command, sizeof command, "%s nested; true", words[0]);
  return system(command) != 0; // HERE
}
