// Throws what its argument names, once it has read a line, and catches nothing.
#include "fixture.h"
#include <exception>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

namespace shop {
struct Tagged {
    virtual ~Tagged() {}
    long tag = 7;
};
struct Overdrawn : Tagged, virtual std::runtime_error {
    Overdrawn() : std::runtime_error("by 12 coins") {}
};
template <typename T> struct Opaque {};
}

KEEP void fail(const char *text) { throw std::runtime_error(text); }

KEEP void promise_not_to() noexcept { fail("broken promise"); }

KEEP void act(const std::string &how) {
    // This one is over by the time of the crash.
    try {
        fail("handled long ago");
    } catch (const std::exception &) {
    }
    if (how == "standard") std::vector<int>().at(3);
    if (how == "bases") throw shop::Overdrawn();
    if (how == "opaque") throw shop::Opaque<int>();
    if (how == "text") throw "plain text";
    if (how == "string") throw std::string("a string");
    if (how == "number") throw -42;
    if (how == "noexcept") promise_not_to();
    if (how == "thread") std::thread(fail, "in a thread").join();
    if (how == "stored") std::rethrow_exception(std::make_exception_ptr(std::invalid_argument("kept for later")));
    if (how == "nested") {
        try {
            fail("the first");
        } catch (const std::exception &) {
            throw std::logic_error("the second");
        }
    }
    std::terminate();
}

int main(int, char **argv) {
    char line[16];
    say("ready");
    if (read(0, line, sizeof line) > 0) act(argv[1]);
    return 0;
}
