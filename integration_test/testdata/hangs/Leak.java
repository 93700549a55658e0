import java.util.concurrent.*;

/** Its main returns, but the pool is never shut down, so the VM stays. */
public class Leak {
    public static void main(String[] arguments) throws Exception {
        ExecutorService pool = Executors.newFixedThreadPool(1);
        System.out.println(pool.submit(() -> "ready").get());
    }
}
