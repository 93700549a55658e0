import java.io.InputStream;

/** It waits for a child before it reads the child's output, which fills the pipe. */
public class Export {
    static int dump() throws Exception {
        Process child = new ProcessBuilder("seq", "1000000").start();
        System.out.println("ready");
        int status = child.waitFor(); // HERE
        try (InputStream output = child.getInputStream()) {
            while (output.read() >= 0) {}
        }
        return status;
    }

    public static void main(String[] arguments) throws Exception {
        System.exit(dump());
    }
}
