import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/** Virtual threads in waits, on a carrier and off. It needs Java 21. */
public class Virtual {
    static final ReentrantLock left = new ReentrantLock(), right = new ReentrantLock(), kept = new ReentrantLock();
    static final Object pinning = new Object(), vault = new Object();
    static final BlockingQueue<String> jobs = new LinkedBlockingQueue<>();

    interface Step { void run() throws Exception; }

    /** A thread that waits inside a static initialiser cannot leave its carrier. */
    static class Pinned {
        static {
            synchronized (pinning) { rest(); } // pinned
        }

        static void touch() {}
    }

    static void rest() {
        for (;;) LockSupport.park();
    }

    static void descend(int depth, Step step) throws Exception {
        if (depth > 0) descend(depth - 1, step); else step.run(); // descend
    }

    static Thread start(Thread.Builder builder, String name, Thread.State state, Step step) {
        Thread thread = builder.name(name).start(() -> {
            try { step.run(); } catch (Exception e) { throw new IllegalStateException(e); }
        });
        return await(thread, state);
    }

    static Thread await(Thread thread, Thread.State state) {
        for (int calm = 0; calm < 3; calm = thread.getState() == state ? calm + 1 : 0) LockSupport.parkNanos(500_000);
        return thread;
    }

    public static void main(String[] arguments) throws Exception {
        Thread.Builder virtual = Thread.ofVirtual(), platform = Thread.ofPlatform();
        Thread.State blocked = Thread.State.BLOCKED, waiting = Thread.State.WAITING;
        if (arguments.length > 0) {
            Step[] steps = {() -> {}, () -> {}, () -> {}};
            for (int i = 0; i < 30_000; i++) descend(3, steps[i % 3]);
        }

        Semaphore turn = new Semaphore(0);
        Thread one = start(virtual, "one", waiting, () -> { left.lock(); turn.acquire(); right.lock(); }); // one
        start(virtual, "other", waiting, () -> { right.lock(); left.lock(); }); // other
        turn.release();
        while (!right.hasQueuedThread(one)) Thread.yield();
        await(one, waiting);

        Thread keeper = start(virtual, "keeper", waiting, () -> { kept.lock(); descend(20, Virtual::rest); });
        start(platform, "wants-kept", waiting, kept::lock);
        start(platform, "joiner", waiting, keeper::join);
        start(virtual, "sleeper", Thread.State.TIMED_WAITING, () -> Thread.sleep(1L << 30));

        // It leaves its carrier once, and comes back with only its innermost frames.
        start(virtual, "pinned", waiting, () -> descend(20, () -> { Thread.yield(); Pinned.touch(); }));
        start(platform, "wants-pinning", blocked, () -> { synchronized (pinning) {} });
        start(virtual, "vault-owner", waiting, () -> { synchronized (vault) { rest(); } });
        start(virtual, "wants-vault", blocked, () -> { synchronized (vault) {} });

        ExecutorService executor = Executors.newVirtualThreadPerTaskExecutor();
        CountDownLatch started = new CountDownLatch(300);
        for (int i = 0; i < 300; i++) executor.submit(() -> { started.countDown(); return jobs.take(); }); // take
        started.await();
        System.gc();
        System.out.println("ready");
        executor.close();
    }
}
