import java.util.concurrent.CyclicBarrier;

/** Two threads initialise two classes that need each other. jstack calls both RUNNABLE, and finds no deadlock. */
public class Registry {
    static final CyclicBarrier begun = new CyclicBarrier(2, () -> System.out.println("ready"));

    static void meet() {
        try { begun.await(); } catch (Exception e) { throw new IllegalStateException(e); }
    }

    static class Codecs {
        static final Object all;
        static {
            meet();
            all = Formats.all; // HERE
        }
    }

    static class Formats {
        static final Object all;
        static {
            meet();
            all = Codecs.all; // HERE
        }
    }

    public static void main(String[] arguments) {
        new Thread(() -> System.out.println(Codecs.all), "codec-loader").start();
        System.out.println(Formats.all);
    }
}
