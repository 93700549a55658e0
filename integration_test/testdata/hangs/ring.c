// A list that has become a ring is searched for ever.
#include <stdio.h>

struct node {
  struct node *volatile next;
  int key;
};

static struct node *find(struct node *n, int key) {
  puts("ready");
  fflush(stdout);
  while (n && n->key != key) n = n->next; // HERE
  return n;
}

int main(void) {
  struct node first, second = {&first, 2};
  first = (struct node){&second, 1};
  return find(&first, 3) == NULL;
}
