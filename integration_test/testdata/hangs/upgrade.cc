// A reader asks for the write lock without giving up its read lock.
#include <cstdio>
#include <mutex>
#include <shared_mutex>

namespace config {
std::shared_mutex guard;

void reload() {
  std::unique_lock writing(guard);  // HERE
}

void get() {
  std::shared_lock reading(guard);
  reload();
}
}  // namespace config

int main() {
  std::puts("ready");
  std::fflush(stdout);
  config::get();
}
