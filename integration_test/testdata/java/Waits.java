import java.util.Arrays;
import java.util.List;
import java.util.concurrent.*;
import java.util.concurrent.locks.*;

/**
 * A thread in each kind of wait. With "warm", the methods that lock are compiled
 * first. With "move", the objects have been moved since the threads stopped, and
 * with "churn" they never stop moving.
 */
public class Waits {
    static final Object ledger = new Object(), stock = new Object(), bell = new Object(), door = new Object(), hashed = new Object();
    static final ReentrantLock audit = new ReentrantLock(), fair = new ReentrantLock(true), dropped = new ReentrantLock();
    static final ReentrantReadWriteLock written = new ReentrantReadWriteLock(), upgraded = new ReentrantReadWriteLock(), shared = new ReentrantReadWriteLock();
    static final BlockingQueue<String> orders = new LinkedBlockingQueue<>();
    static final Semaphore seats = new Semaphore(0);
    static final CountDownLatch launch = new CountDownLatch(3);
    static final FutureTask<String> report = new FutureTask<>(Waits::rest, "");
    static volatile Object garbage;

    interface Step { void run() throws Exception; }

    static class Account {
        final Lock guard = new ReentrantLock();

        void pay(Step step) throws Exception { locking(guard, step); }
    }

    static class Slow {
        static { rest(); }

        static void touch() {}
    }

    /** It has a field of the same name as Thread's own. */
    static class Named extends Thread {
        final String name = "not this one";

        @Override public void run() { rest(); }
    }

    static void within(Object monitor, Step step) throws Exception {
        synchronized (monitor) { step.run(); }
    }

    static synchronized void withinClass(Step step) throws Exception { step.run(); }

    static void locking(Lock lock, Step step) throws Exception {
        lock.lock();
        try { step.run(); } finally { lock.unlock(); }
    }

    static void rest() {
        for (;;) LockSupport.park();
    }

    static void nothing() {}

    static Thread start(String name, Step step) {
        Thread thread = new Thread(() -> {
            try { step.run(); } catch (Exception e) { throw new IllegalStateException(e); }
        }, name);
        thread.start();
        return thread;
    }

    /** Starts a thread, and returns once it is in a state. */
    static Thread start(String name, Thread.State state, Step step) {
        return await(start(name, step), state);
    }

    static Thread await(Thread thread, Thread.State state) {
        // On its way it may wait for a moment, as for a class.
        for (int calm = 0; calm < 3; calm = thread.getState() == state ? calm + 1 : 0) LockSupport.parkNanos(500_000);
        return thread;
    }

    static void warm() throws Exception {
        Step[] steps = {Waits::nothing, () -> {}, () -> garbage = null};
        Object monitor = new Object();
        Lock lock = new ReentrantLock();
        for (int i = 0; i < 60_000; i++) {
            within(monitor, steps[i % 3]);
            withinClass(steps[i % 3]);
            locking(lock, steps[i % 3]);
        }
    }

    public static void main(String[] arguments) throws Exception {
        List<String> modes = Arrays.asList(arguments);
        if (modes.contains("warm")) warm();
        Thread.State blocked = Thread.State.BLOCKED, waiting = Thread.State.WAITING, timed = Thread.State.TIMED_WAITING;

        Semaphore turn = new Semaphore(0);
        Thread post = start("post", waiting, () -> within(ledger, () -> { turn.acquire(); locking(audit, Waits::nothing); }));
        start("review", blocked, () -> locking(audit, () -> within(ledger, Waits::nothing)));
        turn.release();
        while (!audit.hasQueuedThread(post)) Thread.yield();
        await(post, waiting);

        start("stock-owner", waiting, () -> within(stock, () -> within(stock, Waits::rest)));
        start("stock-1", blocked, () -> within(stock, Waits::nothing));
        start("stock-2", blocked, () -> within(stock, Waits::nothing));
        // Asking for its hash while it is locked gives an object a monitor that knows its owner.
        start("hashed-owner", waiting, () -> within(hashed, () -> { hashed.hashCode(); hashed.wait(1); rest(); }));
        start("hashed", blocked, () -> within(hashed, Waits::nothing));
        start("class-owner", waiting, () -> withinClass(Waits::rest));
        start("class", blocked, () -> withinClass(Waits::nothing));

        start("bell", waiting, () -> within(bell, bell::wait));
        start("bell-timed", timed, () -> within(bell, () -> bell.wait(1L << 30)));
        Thread notified = start("door", waiting, () -> within(door, door::wait));
        start("door-owner", waiting, () -> within(door, () -> { door.notify(); rest(); }));
        await(notified, blocked);

        start("fair-owner", waiting, () -> locking(fair, Waits::rest));
        start("fair-timed", timed, () -> fair.tryLock(1, TimeUnit.DAYS));
        start("forgetful", dropped::lock).join();
        start("dropped", waiting, dropped::lock);
        Account account = new Account();
        start("account-owner", waiting, () -> account.pay(Waits::rest));
        start("account", waiting, () -> account.pay(Waits::nothing));

        start("writer", waiting, () -> locking(written.writeLock(), Waits::rest));
        start("reader", waiting, written.readLock()::lock);
        start("upgrader", waiting, () -> locking(upgraded.readLock(), upgraded.writeLock()::lock));
        start("sharer-1", waiting, () -> locking(shared.readLock(), Waits::rest));
        start("sharer-2", waiting, () -> locking(shared.readLock(), Waits::rest));
        start("late-writer", waiting, shared.writeLock()::lock);
        start("late-reader", waiting, shared.readLock()::lock);

        start("orders", waiting, orders::take);
        start("seats", waiting, seats::acquire);
        start("launch", waiting, launch::await);
        start("report-runner", waiting, report::run);
        start("report", waiting, report::get);
        Thread sleeper = start("sleeper", timed, () -> Thread.sleep(1L << 30));
        start("joiner", waiting, sleeper::join);

        start("initialiser", waiting, () -> Slow.touch());
        start("uninitialised", () -> Slow.touch());
        Process child = new ProcessBuilder("cat").start();
        start("parent", waiting, child::waitFor);

        Thread named = new Named();
        named.setName("a name of more than fifteen bytes: größer");
        named.start();
        await(named, waiting);
        start("двоичный 🧵", waiting, Waits::rest);

        if (modes.contains("move")) {
            System.gc();
            System.gc();
        }
        System.out.println("ready");
        for (int i = 0; modes.contains("churn"); i++) {
            garbage = new byte[4096];
            if (i % 4096 == 0) Thread.sleep(1);
            if (i % 32768 == 0) System.gc();
        }
    }
}
