import java.util.concurrent.CyclicBarrier;

/** A deadlock through a monitor, and a mutex in the native library that the argument names. */
public class Bridge {
    static final Object listeners = new Object();
    static final CyclicBarrier holding = new CyclicBarrier(2, () -> System.out.println("ready"));

    static native void poll();

    static native void flush();

    /** The library calls this with its mutex locked. */
    static void onEvent() throws Exception {
        holding.await();
        synchronized (listeners) { listeners.notifyAll(); } // HERE
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        new Thread(Bridge::poll, "event-poller").start();
        synchronized (listeners) {
            holding.await();
            flush();
        }
    }
}
