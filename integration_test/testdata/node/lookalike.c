// Exports as much of V8 and of node as its flags say, and sleeps.
#include <stdio.h>
#include <unistd.h>

const char *_ZN2v82V810GetVersionEv(void) { return ""; }

#ifdef MAJOR
void node_module_register(void) {}
int _ZN2v88internal7Version6major_E = MAJOR, _ZN2v88internal7Version6minor_E = MINOR;
#endif

#ifdef TAGGED
int v8dbg_TaggedSize = TAGGED;
#endif

int main(void) {
  puts("ready");
  fflush(stdout);
  pause();
}
