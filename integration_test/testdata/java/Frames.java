import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

// Blocks a thread in each of several ways. Each first runs its calls some number of
// times without blocking, so that the VM compiles them. With a second argument, there
// are that many more threads.
public class Frames {
    interface Way { void go() throws Throwable; }

    static final Object held = new Object(), awaited = new Object();
    static final MethodHandle handle = findHandle();
    static volatile int sink;
    static volatile long nap;
    static volatile Object entered;

    static MethodHandle findHandle() {
        try {
            return MethodHandles.lookup().findStatic(Frames.class, "park", MethodType.methodType(void.class));
        } catch (ReflectiveOperationException e) {
            throw new IllegalStateException(e);
        }
    }

    // A branch that was never taken is compiled as a trap back to the interpreter. So
    // there is none: a call blocks because its round has not given it a permit.
    static void park() {
        LockSupport.park(); // parks
    }

    static void inner() {
        sink++;
        park(); // inner calls
    }

    static void middle() {
        inner(); // middle calls
        sink++;
    }

    static void outer() {
        middle();
    }

    static void enter() {
        synchronized (entered) {
            sink++;
        }
    }

    static synchronized void whole() throws InterruptedException {
        Thread.sleep(nap);
    }

    static void await() throws InterruptedException {
        synchronized (awaited) {
            if (nap > 0) awaited.wait();
        }
    }

    // So many arguments go on the stack.
    static long descend(int depth, long a, long b, long c, long d, long e, double f) {
        if (depth == 0) {
            park();
            return a;
        }
        return 1 + descend(depth - 1, b, c, d, e, a, f);
    }

    static void größe𝒳() {
        park();
    }

    static class Slow {
        static { park(); }
        static void touch() {}
    }

    static class Shape {
        int area() { return 1; }
    }

    static class Square extends Shape {
        int area() { return 2; }
    }

    // Loading Square invalidates this method's code while its frame is on the stack.
    static void measure(Shape shape) {
        park();
        sink += shape.area();
    }

    static void start(String name, int rounds, Way way) throws InterruptedException {
        CountDownLatch warm = new CountDownLatch(1);
        Thread thread = new Thread(() -> {
            try {
                nap = 0;
                entered = new Object();
                for (int i = 0; i < rounds; i++) {
                    LockSupport.unpark(Thread.currentThread());
                    way.go();
                }
                nap = Long.MAX_VALUE;
                entered = held;
                warm.countDown();
                while (true) way.go();
            } catch (Throwable e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.start();
        warm.await();
        while (thread.getState() == Thread.State.RUNNABLE) Thread.yield();
    }

    public static void main(String[] args) throws Exception {
        int rounds = Integer.parseInt(args[0]);
        Shape shape = new Shape();
        synchronized (held) {
            start("inlined", rounds, Frames::outer);
            start("monitor", rounds, Frames::enter);
            start("sleep", 0, Frames::whole);
            start("wait", rounds, Frames::await);
            start("deep", rounds, () -> descend(nap > 0 ? 300 : 2, 1, 2, 3, 4, 5, 6));
            start("unicode", rounds, Frames::größe𝒳);
            start("handle", rounds, () -> { handle.invokeExact(); });
            start("reflection", 0, () -> Frames.class.getDeclaredMethod("park").invoke(null));
            start("initialiser", 0, () -> Slow.touch());
            start("deoptimised", rounds, () -> measure(shape));
            Class.forName("Frames$Square").getDeclaredConstructor().newInstance();
            for (int i = args.length > 1 ? Integer.parseInt(args[1]) : 0; i > 0; i--) {
                start("worker-" + i, 0, () -> descend(20, 1, 2, 3, 4, 5, 6));
            }
            System.out.println("ready");
            System.in.read();
        }
    }
}
