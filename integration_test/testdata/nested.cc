// Blocks under two inlined calls, whose names a second program would share. It
// includes no header, so that it builds quickly, and it needs no C++ library.
extern "C" int pause(), puts(const char *), fflush(void *), prctl(int, ...);

#define INLINE __attribute__((always_inline)) inline
#define AFTER __asm__ volatile("" ::: "memory")

volatile int orders;

namespace shop {

template <typename Ticket> struct Queue {
    INLINE void await() { // declares await
        pause();          // in await
        AFTER;
    }
};

namespace {

// The unlikely branch moves away, which gives this call a list of ranges.
INLINE void serve() { // declares serve
    if (__builtin_expect(orders, 0)) puts("an order");
    Queue<long>().await(); // in serve
    AFTER;
}

} // namespace

__attribute__((noinline, used)) void open() { // declares open
    serve();                                  // in open
    orders = 1;
}

} // namespace shop

int main() {
    const int set_ptracer = 0x59616d61;
    prctl(set_ptracer, -1L, 0L, 0L, 0L);
    puts("ready");
    fflush(nullptr);
    shop::open();
    return orders;
}
