import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/** A pool's worker, which does what each line of the input says. */
public class Stalls {
    static final Object stock = new Object();
    static volatile long sink;

    static void rebuildIndex(long milliseconds) {
        // Only time on a CPU counts, so that a loaded machine does not shorten the work.
        long left = milliseconds * 1_000_000;
        for (long before = System.nanoTime(); left > 0; sink++) {
            long now = System.nanoTime();
            left -= Math.min(now - before, 100_000);
            before = now;
        }
    }

    static void callBackend(long milliseconds) {
        try {
            Thread.sleep(milliseconds); // the sleep
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    static void takeStock() {
        synchronized (stock) { sink++; } // the queue
    }

    static void holdStock(long milliseconds) {
        synchronized (stock) {
            new Thread(Stalls::takeStock).start();
            callBackend(milliseconds);
        }
    }

    static void handle(String verb, long milliseconds) {
        if (verb.equals("spin")) {
            rebuildIndex(milliseconds);
        } else if (verb.equals("sleep")) {
            callBackend(milliseconds);
        } else if (verb.equals("hold")) {
            new Thread(() -> holdStock(milliseconds)).start();
        }
        System.out.println("done");
    }

    public static void main(String[] args) throws Exception {
        ScheduledExecutorService pool = Executors.newSingleThreadScheduledExecutor();
        pool.scheduleWithFixedDelay(() -> sink++, 0, 20, TimeUnit.MILLISECONDS);
        System.out.println("ready");
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ");
            pool.execute(() -> handle(words[0], Long.parseLong(words[1])));
        }
    }
}
