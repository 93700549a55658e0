package explain

import (
	"path"
	"slices"
	"strings"

	"gostack/stack"
)

var java = language{name: stack.Java, origin: javaOrigin, idle: javaIdle, test: javaTest}

// A frame does not say which jar its class came from, so these go by packages.
var (
	javaRuntimes = []string{
		"java.", "javax.", "jdk.", "sun.", "com.sun.",
		"kotlin.", "kotlinx.", "scala.", "groovy.", "org.codehaus.groovy.", "clojure.",
	}
	javaDependencies = []string{
		// Test frameworks, and what starts them.
		"junit.", "org.junit.", "org.opentest4j.", "org.testng.", "org.scalatest.", "munit.", "org.specs2.", "io.kotest.", "org.spockframework.",
		"io.cucumber.", "org.mockito.", "io.mockk.", "org.assertj.", "org.hamcrest.", "org.awaitility.", "org.testcontainers.", "org.openjdk.jmh.",
		"org.gradle.", "worker.org.gradle.", "org.codehaus.plexus.", "sbt.", "xsbt.", "mill.", "com.intellij.rt.", "org.jetbrains.kotlin.",
		// Common libraries. The first has Maven, Ant and Tomcat too.
		"org.apache.", "org.eclipse.", "org.springframework.", "org.hibernate.", "org.jboss.", "org.glassfish.", "jakarta.", "io.quarkus.", "io.micronaut.",
		"io.netty.", "io.grpc.", "io.vertx.", "io.undertow.", "io.ktor.", "io.reactivex.", "reactor.", "akka.", "cats.", "zio.", "okhttp3.", "okio.",
		"com.google.common.", "com.google.inject.", "com.google.protobuf.", "com.fasterxml.", "org.slf4j.", "ch.qos.logback.", "net.bytebuddy.",
		"com.zaxxer.hikari.", "org.postgresql.", "com.mysql.", "org.mariadb.", "oracle.jdbc.", "org.h2.", "com.mongodb.", "redis.clients.", "io.lettuce.",
		"software.amazon.", "com.amazonaws.", "io.opentelemetry.", "io.micrometer.",
	}
)

func javaOrigin(f *stack.Frame) Origin {
	switch {
	case hasAnyPrefix(f.Function, javaRuntimes...), isMadeByVM(f.Function):
		return Runtime
	case hasAnyPrefix(f.Function, javaDependencies...):
		return Dependency
	}
	return Own
}

// isMadeByVM reports whether a method is of a lambda's class or a proxy's, which
// have no source. A proxy is "shop.$Proxy1", whereas "shop.Gate$Proxy" is a nested class.
func isMadeByVM(function string) bool {
	return strings.HasPrefix(function, "$Proxy") || containsAny(function, ".$Proxy", "$$Lambda")
}

// javaHome returns the directory of the JDK that a module is the VM of, with a slash at its end, or "".
func javaHome(module string) string {
	end := strings.LastIndex(module, "/lib/")
	if end <= 0 || !strings.HasPrefix(path.Base(module), "libjvm.so") {
		return ""
	}
	// Java 8 has its VM in a directory beside that of its commands.
	return strings.TrimSuffix(module[:end], "/jre") + "/"
}

// isOfJDK reports whether a module is the VM, the launcher or one of their libraries.
func (c *code) isOfJDK(module string) bool {
	rest, inHome := strings.CutPrefix(module, c.javaHome)
	return inHome && c.javaHome != "" && hasAnyPrefix(rest, "lib/", "bin/", "jre/")
}

// javaRests are the methods in which the JDK's threads wait for work.
var javaRests = []string{
	"java.lang.ref.Reference.waitForReferencePendingList",
	"java.lang.ref.Reference.tryHandlePending",
	"java.lang.ref.ReferenceQueue.remove",
	"java.lang.VirtualThread.unblockVirtualThreads",
	"java.lang.ProcessHandleImpl.waitForProcessExit0",
	"java.lang.UNIXProcess.waitForProcessExit",
	"java.util.TimerThread.mainLoop",
	"java.util.concurrent.ThreadPoolExecutor.getTask",
	"java.util.concurrent.ForkJoinPool.awaitWork",
	"java.util.concurrent.DelayScheduler.loop",
	"sun.nio.ch.Poller.pollerLoop",
	"sun.nio.ch.Poller.pollLoop",
	"sun.nio.ch.Poller.updateLoop",
	"sun.nio.ch.Poller.subPollerLoop",
	"kotlinx.coroutines.scheduling.CoroutineScheduler$Worker.park",
}

// waitsForSafepoint reports whether an actor waits for a Java thread that has yet to stop.
func waitsForSafepoint(a *Actor) bool {
	return a.Wait != nil && a.Wait.Kind == stack.WaitSafepoint && len(a.Wait.Holders) > 0
}

func waitsForNonDaemons(a *Actor) bool { return a.Wait != nil && a.Wait.Kind == stack.WaitNonDaemons }

// markLingering finds a VM whose main has returned, and that is kept alive only
// by idle threads, such as those of a pool that was never shut down.
func (c *cast) markLingering(pid int) {
	i := slices.IndexFunc(c.byProcess[pid], waitsForNonDaemons)
	if i < 0 {
		return
	}
	waiter := c.byProcess[pid][i]
	lingering := []*Actor{waiter}
	for _, holder := range waiter.Wait.Holders {
		a := c.byParty[keyOfParty(holder)]
		if a == nil || !isIdle(a) {
			return
		}
		lingering = append(lingering, a)
	}
	for _, a := range lingering {
		a.lingers = true
	}
	waiter.Bystander = true
}

func javaIdle(a *Actor) bool {
	if a.code.javaHome == "" || a.lingers || a.waitsForLock() || waitsForSafepoint(a) {
		return false
	}
	inJava := false
	for i := range a.Frames {
		f := &a.Frames[i]
		switch {
		case f.Language != stack.Java:
		case slices.Contains(javaRests, f.Function):
			return true
		case javaOrigin(f) != Runtime:
			return false
		default:
			inJava = true
		}
	}
	// What is left are the launcher's thread, and the VM's for collecting, compiling and signals.
	inJDK := slices.ContainsFunc(a.Frames, func(f stack.Frame) bool { return a.code.isOfJDK(f.Module) })
	generated := slices.ContainsFunc(a.Frames, func(f stack.Frame) bool { return f.Module == "" })
	return !inJava && inJDK && !generated && a.Place.Origin == Runtime
}

// javaInvokers are the methods by which a framework calls a test, or what it runs before and after one.
var javaInvokers = []string{
	"junit.framework.TestCase.runTest",
	"org.junit.runners.model.FrameworkMethod.invokeExplosively",
	"org.junit.platform.commons.util.ReflectionUtils.invokeMethod",
	"org.testng.internal.MethodInvocationHelper.invokeMethod",
	"org.testng.internal.invokers.MethodInvocationHelper.invokeMethod",
}

// javaTest names a test as Maven and JUnit's console select it: "shop.OrdersTest#pays".
func javaTest(a *Actor) string {
	for _, f := range slices.Backward(a.Frames[:max(a.index(javaInvokers...), 0)]) {
		// The frames of reflection lie between, and the test may be in a package that is taken for a library's.
		if f.Language == stack.Java && javaOrigin(&f) != Runtime && !hasAnyPrefix(f.Function, "org.junit.", "org.testng.") {
			dot := strings.LastIndexByte(f.Function, '.')
			return f.Function[:max(dot, 0)] + "#" + f.Function[dot+1:]
		}
	}
	return ""
}
