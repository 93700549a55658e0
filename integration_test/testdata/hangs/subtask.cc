// A task waits for a subtask that is queued behind it, in a pool of one.
#include <cstdio>
#include <deque>
#include <future>
#include <thread>

std::deque<std::packaged_task<int()>> tasks;

std::future<int> submit(int (*work)()) { return tasks.emplace_back(work).get_future(); }

int render_page() {
  std::future<int> header = submit([] { return 1; });
  return header.get();  // HERE
}

int main() {
  std::future<int> page = submit(render_page);
  std::thread([] {
    for (; !tasks.empty(); tasks.pop_front()) tasks.front()();
  }).detach();
  std::puts("ready");
  std::fflush(stdout);
  return page.get();  // HERE
}
