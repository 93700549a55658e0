/** A compiled loop over an int has no safepoint under the serial collector, so a collection stops all but that thread. */
public class Stuck {
    static volatile long result, collections;

    static long grind(int rounds) {
        long hash = 1;
        for (int i = 0; i < rounds; i++) for (int j = 0; j < rounds; j++) hash = hash * 31 + (hash >>> 7) + j;
        return hash;
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 20_000; i++) result = grind(10);
        new Thread(() -> {
            // Once the loop has begun, any safepoint of the VM's own would stop the main thread short of its line.
            while (collections == 0) Thread.yield();
            System.out.println("ready");
            result = grind(Integer.MAX_VALUE - 8);
        }, "grinder").start();
        for (;; collections++) System.gc(); // HERE
    }
}
