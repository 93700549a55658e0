/** A compiled loop over an int has no safepoint under the serial collector, so a collection stops all but that thread. */
public class Stuck {
    static volatile boolean grinding;
    static volatile long result;

    static long grind(int rounds) {
        long hash = 1;
        for (int i = 0; i < rounds; i++) for (int j = 0; j < rounds; j++) hash = hash * 31 + (hash >>> 7) + j;
        return hash;
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 20_000; i++) result = grind(10);
        new Thread(() -> { grinding = true; result = grind(Integer.MAX_VALUE - 8); }, "grinder").start();
        while (!grinding) Thread.sleep(1);
        Thread.sleep(100);
        System.out.println("ready");
        // On a loaded machine, the first collection may come before the loop has begun.
        for (;;) System.gc(); // HERE
    }
}
