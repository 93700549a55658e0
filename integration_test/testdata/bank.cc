// Two threads take two mutexes in opposite orders, and a third joins one.
#include "fixture.h"

#include <atomic>
#include <mutex>
#include <thread>

namespace bank {

std::mutex checking, savings;
std::atomic<int> holding;

template <typename Amount> struct Teller {
    __attribute__((always_inline)) inline void second(std::mutex &to) {
        to.lock(); // in second
        AFTER;
    }
};

KEEP void transfer(std::mutex &from, std::mutex &to) {
    from.lock();
    if (++holding == 2) say("ready");
    while (holding < 2) sched_yield();
    Teller<long>().second(to); // in transfer
    AFTER;
}

} // namespace bank

int main() {
    std::thread one([] { bank::transfer(bank::checking, bank::savings); AFTER; });
    std::thread two([] { bank::transfer(bank::savings, bank::checking); AFTER; });
    one.join(); // in main
    two.join();
}
