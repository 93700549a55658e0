package explain

import (
	"testing"

	"gostack/stack"
)

const jvm = "/opt/jdk/lib/server/libjvm.so"

func javaFrames(functions ...string) []stack.Frame {
	frames := []stack.Frame{frame("Parker::park", "", jvm)}
	for _, function := range functions {
		frames = append(frames, stack.Frame{Language: stack.Java, Function: function, Line: 1})
	}
	return frames
}

func TestJavasOwnFramesAreToldFromOthers(t *testing.T) {
	for own, frames := range map[bool][]stack.Frame{
		true: append(javaFrames("Main.main", "shop.Cart.add", "javalin.App.run", "shop.CartKt.total", "shop.Gate$ProxyHandler.run")[1:],
			frame("Java_Cart_add", "cart.c", "/opt/shop/lib/libcart.so")),
		false: append(javaFrames("java.lang.Thread.run", "kotlin.coroutines.jvm.internal.BaseContinuationImpl.resumeWith", "scala.concurrent.Await$.result",
			"org.apache.maven.surefire.booter.ForkedBooter.main", "worker.org.gradle.process.internal.worker.GradleWorkerMain.run",
			"shop.Cart$$Lambda.run", "shop.$Proxy1.pay", "$Proxy0.pay"),
			frame("JavaMain", "", "/opt/jdk/lib/libjli.so"), frame("main", "", "/opt/jdk/bin/java")),
	} {
		s := dumpOf(append(frames, frame("JVM_Sleep", "", jvm))...)
		Mark(s, nil)
		for _, f := range s.Processes[0].Threads[0].Frames[:len(frames)] {
			if f.Own != own {
				t.Errorf("%s: own is %t", f.Function, f.Own)
			}
		}
	}
}

func TestOnlyJavaThreadsWithNothingToDoAreIdle(t *testing.T) {
	const getTask, worker = "java.util.concurrent.ThreadPoolExecutor.getTask", "java.util.concurrent.ThreadPoolExecutor.runWorker"
	for idle, stacks := range map[bool][][]stack.Frame{
		true: {javaFrames(), javaFrames("java.util.concurrent.LinkedBlockingQueue.take", getTask, worker)},
		false: {
			javaFrames("java.util.concurrent.FutureTask.get", worker),
			javaFrames("org.postgresql.core.PGStream.receiveChar", worker),
			javaFrames("java.lang.ref.ReferenceQueue.remove", "shop.Cache.sweep"),
			// Its Java frames could not be read.
			append(javaFrames(), frame("", "", "")),
		},
	} {
		for _, frames := range stacks {
			s := dumpOf(frames...)
			Mark(s, nil)
			if got := Summarize(s).Idle.Threads == 1; got != idle {
				t.Errorf("%v: idle is %t", frames, got)
			}
		}
	}
}
