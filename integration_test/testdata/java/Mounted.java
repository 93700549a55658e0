import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.concurrent.atomic.AtomicInteger;

// The frames that only newer VMs have. Two virtual threads block on their carriers, one of
// them after it has been in the heap, and a thread blocks in a call back from C's qsort.
public class Mounted {
    static final AtomicInteger running = new AtomicInteger(3);
    static final Linker linker = Linker.nativeLinker();
    static final MethodHandle pause = find("pause", FunctionDescriptor.ofVoid());

    static MethodHandle find(String name, FunctionDescriptor type) {
        return linker.downcallHandle(linker.defaultLookup().find(name).get(), type);
    }

    static void block() {
        if (running.decrementAndGet() == 0) System.out.println("ready");
        try {
            while (true) pause.invokeExact();
        } catch (Throwable e) {
            throw new IllegalStateException(e);
        }
    }

    static void fresh() {
        block();
    }

    static void resumed(int depth) {
        if (depth > 0) resumed(depth - 1);
        Thread.yield();
        block();
    }

    static int compare(MemorySegment a, MemorySegment b) {
        block();
        return 0;
    }

    public static void main(String[] args) throws Throwable {
        Thread.startVirtualThread(Mounted::fresh);
        Thread.startVirtualThread(() -> resumed(50));
        var address = ValueLayout.ADDRESS;
        var type = MethodType.methodType(int.class, MemorySegment.class, MemorySegment.class);
        var compare = MethodHandles.lookup().findStatic(Mounted.class, "compare", type);
        var callback = linker.upcallStub(compare, FunctionDescriptor.of(ValueLayout.JAVA_INT, address, address), Arena.global());
        var qsort = find("qsort", FunctionDescriptor.ofVoid(address, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG, address));
        qsort.invokeExact(Arena.global().allocate(2), 2L, 1L, callback);
    }
}
