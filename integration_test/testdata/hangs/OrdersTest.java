import java.util.concurrent.*;
import org.junit.Test;

/** A test of JUnit 4, whose task waits for another that the only worker can never get to. */
public class OrdersTest {
    private final ExecutorService workers = Executors.newSingleThreadExecutor();

    private String price() throws Exception {
        Future<String> tax = workers.submit(() -> "tax");
        System.out.println("\nready");
        return tax.get(); // HERE
    }

    @Test
    public void pays() throws Exception {
        workers.submit(this::price).get(); // HERE
    }
}
