import java.util.concurrent.CountDownLatch;
import org.junit.jupiter.api.Test;

/** A test of JUnit 5, which waits for a server that never comes up. */
class LoginTest {
    private final CountDownLatch listening = new CountDownLatch(1);

    @Test
    void logsIn() throws Exception {
        System.out.println("ready");
        listening.await(); // HERE
    }
}
