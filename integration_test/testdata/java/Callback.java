import java.util.concurrent.locks.LockSupport;

// Java calls C, which calls Java, which blocks. The argument is the library of callback.c.
public class Callback {
    static native void throughC();

    static void inner() {
        System.out.println("ready");
        while (true) LockSupport.park();
    }

    static void outer() {
        throughC();
    }

    public static void main(String[] args) {
        System.load(args[0]);
        outer();
    }
}
