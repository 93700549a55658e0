// Spins in compiled code.
public class Spin {
    static volatile long total;

    static void hotMethod(int rounds) {
        for (int i = 0; i < rounds; i++) total += i;
    }

    public static void main(String[] args) {
        for (int i = 0; i < 50000; i++) hotMethod(10);
        System.out.println("ready");
        for (;;) hotMethod(100000000);
    }
}
