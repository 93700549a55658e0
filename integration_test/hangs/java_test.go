package hangs_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	tb "gostack/internal/testbed"
)

func java(flags ...string) func(*testing.T, string) []string {
	return func(t *testing.T, source string) []string {
		t.Helper()
		return tb.FindJDK(t, tb.SystemJDK).Command(t, "hangs/"+filepath.Base(source), flags).Args
	}
}

func javaWithLibrary(t *testing.T, source string) []string {
	t.Helper()
	include := filepath.Join(tb.FindJDK(t, tb.SystemJDK).Tool(".."), "include")
	library := tb.Compile(t, "gcc", tb.Fixture("hangs/bridge.c"), "-g", "-shared", "-fPIC", "-I"+include, "-I"+include+"/linux")
	return append(java()(t, source), library)
}

// junit runs a test with some of Debian's jars. The test's class follows the arguments of the runner.
func junit(jars []string, runner ...string) func(*testing.T, string) []string {
	return func(t *testing.T, source string) []string {
		t.Helper()
		jdk := tb.FindJDK(t, tb.SystemJDK)
		classes := tb.TempDir(t)
		path := classes
		for _, jar := range jars {
			file := "/usr/share/java/" + jar + ".jar"
			if _, err := os.Stat(file); err != nil {
				tb.Missing(t, file)
			}
			path += ":" + file
		}
		tb.Output(t, jdk.Tool("javac"), "-J-XX:TieredStopAtLevel=1", "-cp", path, "-d", classes, source)
		class := strings.TrimSuffix(filepath.Base(source), ".java")
		return slices.Concat([]string{jdk.Tool("java"), "-XX:TieredStopAtLevel=1", "-cp", path}, runner, []string{class})
	}
}

func TestJavaHangsAreExplained(t *testing.T) {
	junit4 := junit([]string{"junit4", "hamcrest"}, "org.junit.runner.JUnitCore")
	junit5 := junit(strings.Fields(`junit-jupiter-api junit-jupiter-engine junit-platform-commons junit-platform-console junit-platform-engine
		junit-platform-launcher junit-platform-reporting opentest4j opentest4j-reporting-events opentest4j-reporting-schema picocli apiguardian-api`),
		"org.junit.platform.console.ConsoleLauncher", "--disable-banner", "--select-class")
	serial := java("-XX:+UseSerialGC", "-Xbatch", "-XX:-TieredCompilation")
	// The VM's own threads are one line.
	const service = `"(C\d Compiler\w+|Finalizer|VM Thread|DestroyJavaVM)" .* waits |waits for the exit of LWP`
	explainAll(t, []job{
		{source: "Transfer.java", command: java(), never: []string{service}, want: []string{
			`Deadlock in process`, `"posting-of-the-day-1" at Transfer.post .* waits for ReentrantLock Transfer.audit, held by`,
			`"review-of-the-day-1" at Transfer.review .* waits for the monitor of Transfer.ledger, held by`, `idle in the runtime`,
		}},
		{source: "Registry.java", command: java(), never: []string{service}, want: []string{
			`Deadlock in process`, `the static initialiser of Registry\$Formats, run by`, `the static initialiser of Registry\$Codecs, run by`,
		}},
		{source: "Bridge.java", command: javaWithLibrary, never: []string{service}, want: []string{
			`Deadlock in process`, `at Java_Bridge_flush \(bridge.c:14\) waits for mutex device, held by`, `waits for the monitor of Bridge.listeners, held by`,
		}},
		{source: "Export.java", command: java(), never: []string{service}, want: []string{
			`Likely deadlock among 2 processes`, `"main" at Export.dump .* the exit of process \d+ "seq"`, `room in pipe`,
		}},
		{source: "Stuck.java", command: serial, busy: 2, until: `(?s)in Stuck.grind .*"main" .* not yet reached`, never: []string{`eadlock`}, want: []string{
			`"VM Thread" waits for a safepoint, not yet reached by LWP \d+$`, `"main" at Stuck.main .* waits for a safepoint, not yet`, `"grinder" at Stuck.grind .* is running`,
		}},
		{source: "Leak.java", command: java(), never: []string{`eadlock`}, want: []string{
			`"DestroyJavaVM" waits for the end of all threads but daemons, held up by LWP \d+$`, `"pool-1-thread-1" .* waits for LinkedBlockingQueue`,
		}},
		{source: "OrdersTest.java", command: junit4, never: []string{service, `eadlock`, `org\.junit`}, want: []string{
			`"main" in test OrdersTest#pays at .* waits for FutureTask at 0x\w+, run by LWP`, `"pool-1-thread-1" at OrdersTest.price .* waits for FutureTask`,
		}},
		{source: "LoginTest.java", command: junit5, never: []string{service, `eadlock`}, want: []string{
			`in test LoginTest#logsIn at .* waits for CountDownLatch LoginTest.listening \(count 1\)`,
		}},
	})
}
