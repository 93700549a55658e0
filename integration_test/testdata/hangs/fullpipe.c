// The parent waits for its child before it reads, and the child has filled the pipe.
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void export_rows(int out) {
  static char row[4096];
  for (int i = 0; i < 1000; i++)
    if (write(out, row, sizeof row) < 0) break; // HERE
}

int main(void) {
  int ends[2];
  if (pipe(ends)) return 1;
  pid_t child = fork();
  if (child == 0) {
    close(ends[0]);
    export_rows(ends[1]);
    return 0;
  }
  close(ends[1]);
  puts("ready");
  fflush(stdout);
  waitpid(child, NULL, 0); // HERE
  return 0;
}
