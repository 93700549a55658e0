package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// jdkVersions lists the versions of Java to test, in place of those that CI installs.
const jdkVersions = "GOSTACK_JDKS"

// SystemJDK is the version that Debian ships. .ci/jdks.sh installs the others.
const SystemJDK = 17

// A JDK is one installation of Java.
type JDK struct {
	Version int
	bin     string
}

// FindJDK returns the JDK of a version, or skips the test.
func FindJDK(t testing.TB, version int) JDK {
	t.Helper()
	bin := filepath.Join(Tools(), "jdk"+strconv.Itoa(version), "bin")
	if version == SystemJDK {
		bin = "/usr/lib/jvm/java-17-openjdk-amd64/bin"
	}
	Tool(t, filepath.Join(bin, "javac"))
	return JDK{Version: version, bin: bin}
}

// JDKVersions returns the versions to test.
func JDKVersions(t testing.TB) []int {
	t.Helper()
	var versions []int
	for _, name := range strings.Fields(os.Getenv(jdkVersions)) {
		version, err := strconv.Atoi(name)
		Check(t, err)
		versions = append(versions, version)
	}
	if versions == nil {
		return []int{8, SystemJDK, 25}
	}
	return versions
}

// EachJDK runs a test on each version.
func EachJDK(t *testing.T, test func(t *testing.T, jdk JDK)) {
	t.Helper()
	for _, version := range JDKVersions(t) {
		t.Run(strconv.Itoa(version), func(t *testing.T) {
			t.Parallel()
			test(t, FindJDK(t, version))
		})
	}
}

// Tool returns the path of one of its programs, such as "java" or "jstack".
func (j JDK) Tool(name string) string { return filepath.Join(j.bin, name) }

// Compile compiles a fixture, such as "java/Frames.java", and returns the directory of its classes.
func (j JDK) Compile(t testing.TB, fixture string) string {
	t.Helper()
	out, err := build(t, "classes", []string{j.bin, fixture}, func(out string) *exec.Cmd {
		Check(t, os.MkdirAll(out, 0o755))
		// So short a run is quickest without the optimising compiler.
		return exec.Command(j.Tool("javac"), "-J-XX:TieredStopAtLevel=1", "-J-XX:+UseSerialGC", "-encoding", "UTF-8", "-d", out, Fixture(fixture))
	})
	Check(t, err)
	return out
}

// Command returns the command that runs a fixture, whose main class has the
// file's name and no package. flags are the VM's, and args the program's.
func (j JDK) Command(t testing.TB, fixture string, flags []string, args ...string) *exec.Cmd {
	t.Helper()
	class := strings.TrimSuffix(filepath.Base(fixture), ".java")
	return exec.Command(j.Tool("java"), slices.Concat(flags, []string{"-cp", j.Compile(t, fixture), class}, args)...)
}
