import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.function.IntUnaryOperator;

// Keeps a thread in every kind of code that the VM generates, while it collects all
// the time. Each call of one of these methods is on a line that has the method's name.
// With the argument "unload", it also keeps loading classes, which the VM compiles and unloads.
// With "brief", it soon ends.
public class Busy {
    interface Step { int step(int n); }

    static class Copy implements Step {
        final Object[] from = new Object[64], to = new Object[64];
        public int step(int n) { return copy(n & 63); }
        int copy(int n) {
            System.arraycopy(from, 0, to, 0, n);
            return n;
        }
    }

    static class Allocate implements Step {
        final Object[] kept = new Object[256];
        public int step(int n) { return allocate(n); }
        int allocate(int n) {
            kept[n & 255] = new int[n & 1023];
            return n;
        }
    }

    static class Throw implements Step {
        final RuntimeException thrown = new RuntimeException();
        public int step(int n) {
            try {
                return raise(n & 63);
            } catch (RuntimeException e) {
                return 0;
            }
        }
        int raise(int n) {
            if (n == 0) throw thrown;
            return n > 3 ? n : raise(n - 1);
        }
    }

    static class Recurse implements Step {
        public int step(int n) { return ping(n & 15, 1, 2, 3, 4, 5, 6); }
        int ping(int n, long a, long b, long c, long d, long e, long f) {
            return n == 0 ? (int) f : 1 + pong(n - 1, b, c, d, e, f, a);
        }
        int pong(int n, long a, long b, long c, long d, long e, long f) {
            return n == 0 ? (int) a : 2 + ping(n - 1, f, a, b, c, d, e);
        }
    }

    static class Compute implements Step {
        final MessageDigest digest = MessageDigest.getInstance("SHA-256");
        final byte[] block = new byte[64];
        Compute() throws Exception {}
        public synchronized int step(int n) { return compute(n); }
        int compute(int n) {
            digest.update(block);
            long now = System.nanoTime();
            return (int) (now + Math.sin(n));
        }
    }

    static class Indirect implements Step {
        final MethodHandle handle = MethodHandles.lookup().findStatic(Indirect.class, "target", MethodType.methodType(int.class, int.class));
        Indirect() throws Exception {}
        static int target(int n) { return n + 1; }
        public int step(int n) {
            try {
                return (int) handle.invokeExact(n); // calls target
            } catch (Throwable e) {
                return 0;
            }
        }
    }

    // Copies of this class, under other numbers, differ in nothing else. So each takes the memory of an earlier one.
    public static class Copy000000 implements IntUnaryOperator {
        public int applyAsInt(int n) { return spin(n); }
        int spin(int n) {
            for (int i = 0; i < 100; i++) n = n * 31 + i;
            return n;
        }
    }

    static class Loader extends ClassLoader {
        IntUnaryOperator load(byte[] model, int number) throws Exception {
            String text = new String(model, StandardCharsets.ISO_8859_1).replace("Copy000000", "Copy" + (100000 + number));
            byte[] bytes = text.getBytes(StandardCharsets.ISO_8859_1);
            return (IntUnaryOperator) defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance();
        }
    }

    static volatile int sink;

    static void even(IntUnaryOperator copy) {
        for (int i = 0; i < 50000; i++) sink = copy.applyAsInt(i);
    }

    static void odd(IntUnaryOperator copy) {
        for (int i = 0; i < 50000; i++) sink = copy.applyAsInt(i);
    }

    static void unload(byte[] model, int number) throws Exception {
        even(new Loader().load(model, number));
        System.gc();
        odd(new Loader().load(model, number + 1));
        System.gc();
    }

    static void round(Step[] steps) {
        for (int i = 0; i < 6000; i++) sink = steps[i % steps.length].step(i / steps.length);
    }

    static class Worker extends Thread {
        final Step[] steps = {new Copy(), new Allocate(), new Throw(), new Recurse(), new Compute(), new Indirect()};
        final byte[] model;
        final boolean brief;

        Worker(byte[] model, boolean brief) throws Exception {
            super("busy");
            this.model = model;
            this.brief = brief;
        }

        public void run() {
            System.out.println("ready");
            try {
                for (int number = 0; !brief || number < 1000; number = (number + 2) % 100000) {
                    round(steps);
                    if (model != null) unload(model, number);
                }
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        }
    }

    public static void main(String[] args) throws Exception {
        InputStream in = Busy.class.getResourceAsStream("Busy$Copy000000.class");
        byte[] model = new byte[in.available()];
        new DataInputStream(in).readFully(model);
        String how = args.length > 0 ? args[0] : "";
        new Worker(how.equals("unload") ? model : null, how.equals("brief")).start();
    }
}
