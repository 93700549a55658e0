// A client with no timeout asks a server that never answers.
#include <arpa/inet.h>
#include <stdio.h>

static int await_reply(int connection) {
  char reply[64];
  return recv(connection, reply, sizeof reply, 0) > 0; // HERE
}

int main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  struct sockaddr *any = (struct sockaddr *)&address;
  int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(server, any, size) || listen(server, 1) || getsockname(server, any, &size) || connect(client, any, size)) return 1;
  printf("ready %d\n", ntohs(address.sin_port));
  fflush(stdout);
  return !await_reply(client);
}
