import java.util.concurrent.Executors;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * A healthy program whose threads fight over a few locks, while the collector
 * never rests. With "virtual", half of them are virtual threads.
 */
public class Contended {
    static volatile Object garbage;
    /** The locks are replaced all the time, so that they are young and move. */
    static volatile Locks locks = new Locks();

    static class Locks {
        final Object first = new Object(), second = new Object();
        final ReentrantLock outer = new ReentrantLock(true), inner = new ReentrantLock();
        final ReentrantReadWriteLock table = new ReentrantReadWriteLock();
    }

    static void work() {
        for (int i = 0; i < 8; i++) garbage = new byte[2048];
        LockSupport.parkNanos(50_000);
    }

    static void step(Locks l, int turn) throws InterruptedException {
        switch (turn % 7) {
        case 0:
            synchronized (l.first) { synchronized (l.second) { work(); } }
            break;
        case 1:
            l.outer.lock();
            try { synchronized (l.first) { work(); } } finally { l.outer.unlock(); }
            break;
        case 2:
            synchronized (l.second) { l.inner.lock(); try { work(); } finally { l.inner.unlock(); } }
            break;
        case 3:
            // This order is wrong, but the timeout ends the cycle.
            synchronized (l.first) { if (l.outer.tryLock(1, TimeUnit.MILLISECONDS)) l.outer.unlock(); }
            break;
        case 4:
            l.table.readLock().lock();
            try { work(); } finally { l.table.readLock().unlock(); }
            l.table.writeLock().lock();
            try { work(); } finally { l.table.writeLock().unlock(); }
            break;
        case 5:
            // The owner of the lock is soon a thread that has exited.
            Thread brief = new Thread(() -> { l.inner.lock(); try { work(); } finally { l.inner.unlock(); } });
            brief.start();
            brief.join();
            break;
        default:
            if (turn % 100 == 0) locks = new Locks();
        }
    }

    static final Object baton = new Object();
    static final ReentrantLock turnstile = new ReentrantLock(true);

    /** Threads that take turns are always at the same place, and each seems to wait for the other at some time. */
    static void takeTurns(boolean byMonitor) {
        for (;;) {
            if (byMonitor) {
                synchronized (baton) { LockSupport.parkNanos(300_000); }
            } else {
                turnstile.lock();
                try { LockSupport.parkNanos(300_000); } finally { turnstile.unlock(); }
            }
        }
    }

    public static void main(String[] arguments) throws Exception {
        ThreadFactory[] factories = {Executors.defaultThreadFactory(), Executors.defaultThreadFactory()};
        if (arguments.length > 0) {
            Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
            factories[1] = (ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder);
        }
        for (int i = 0; i < 4; i++) {
            int first = i;
            Thread thread = factories[i % 2].newThread(() -> {
                try {
                    for (int turn = first; ; turn = (turn + 1) % 700) step(locks, turn);
                } catch (InterruptedException e) { throw new IllegalStateException(e); }
            });
            thread.setName("fighter-" + i);
            thread.start();
        }
        for (int i = 0; i < 10; i++) {
            boolean byMonitor = i < 5;
            factories[i % 2].newThread(() -> takeTurns(byMonitor)).start();
        }
        System.out.println("ready");
        for (;;) {
            System.gc();
            Thread.sleep(20);
        }
    }
}
