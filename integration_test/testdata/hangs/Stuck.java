/** A compiled loop over an int has no safepoint under the serial collector, so a collection stops all but that thread. */
public class Stuck {
    static volatile long result;

    static long grind(int rounds) {
        long hash = 1;
        for (int i = 0; i < rounds; i++) for (int j = 0; j < rounds; j++) hash = hash * 31 + (hash >>> 7) + j;
        return hash;
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 20_000; i++) result = grind(10);
        // Once the loop has begun, any safepoint of the VM's own would stop this thread too.
        System.out.println("ready");
        new Thread(() -> result = grind(Integer.MAX_VALUE - 8), "grinder").start();
        // Some collections may come before that.
        for (;;) System.gc(); // HERE
    }
}
