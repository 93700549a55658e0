// 64 idle workers hide the two threads that lock in opposite orders.
#include <atomic>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

namespace shop {
std::mutex orders, stock, queue;
std::condition_variable work;
std::atomic<int> holding;

void idle() {
  std::unique_lock<std::mutex> held(queue);
  work.wait(held, [] { return false; });
}

void move(std::mutex *from, std::mutex *to) {
  std::lock_guard<std::mutex> first(*from);
  for (holding++; holding < 2;) std::this_thread::yield();
  std::lock_guard<std::mutex> second(*to);  // HERE
}
}  // namespace shop

int main() {
  std::thread one(shop::move, &shop::orders, &shop::stock), two(shop::move, &shop::stock, &shop::orders);
  for (int i = 0; i < 64; i++) std::thread(shop::idle).detach();
  std::puts("ready");
  std::fflush(stdout);
  one.join();  // HERE
  two.join();
}
