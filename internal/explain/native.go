package explain

import (
	"path"
	"slices"
	"strings"

	"gostack/stack"
)

// native has the rules for C, C++ and Rust.
var native = language{idle: nativeIdle, test: nativeTest}

// runtimeLibraries are known by name, since a toolchain may have its copy anywhere.
var runtimeLibraries = []string{
	"libc.", "libc-", "ld-", "ld.", "libpthread", "libm.", "libm-", "librt.", "librt-", "libdl.", "libdl-", "libstdc++", "libc++",
	"libgcc_s", "libgomp", "libomp", "libasan", "libtsan", "libubsan", "libstd-", "[vdso]",
}

// IsRuntimeLibrary reports whether a module is the C library or the like.
func IsRuntimeLibrary(module string) bool {
	return hasAnyPrefix(path.Base(module), runtimeLibraries...)
}

// moduleOrigin returns the closest to the user that the code of a module can be.
func moduleOrigin(module string) Origin {
	installed := hasAnyPrefix(module, "/usr/lib", "/lib/", "/lib32/", "/lib64/", "/usr/bin/", "/usr/sbin/", "/bin/", "/sbin/") ||
		containsAny(module, "/site-packages/", "/dist-packages/", "/node_modules/", "/.rustup/", "/pkg/tool/")
	switch {
	case IsRuntimeLibrary(module):
		return Runtime
	case !installed:
		return Own
	case isLibrary(module):
		return Dependency
	}
	return Program
}

func isLibrary(module string) bool {
	name := strings.TrimSuffix(path.Base(module), " (deleted)")
	return strings.HasSuffix(name, ".so") || strings.Contains(name, ".so.") || strings.HasSuffix(name, ".node")
}

var (
	runtimeDirectories = []string{
		"/include/c++/", "/usr/lib/gcc/", "/libstdc++-v3/", "/libgcc/", "/libsanitizer/", "/compiler-rt/",
		"/rustc/", "/rustlib/", "/rust/deps/", "/library/std/", "/library/core/", "/library/alloc/", "/library/test/",
		"/sysdeps/", "/nptl/", "/csu/", "/libio/", "/bits/", "/runtime/cgo/",
	}
	dependencyDirectories = []string{
		"/usr/include/", "/usr/local/include/", "/.cargo/registry/", "/cargo/registry/", "/.cargo/git/", "/vendor/",
		"/third_party/", "/third-party/", "/3rdparty/", "/_deps/", "/.conan", "/vcpkg", "/googletest/",
	}
	runtimeNames = []string{
		"std::", "core::", "alloc::", "test::run_test", "test::console::", "test::test_main", "__", "_IO_", "_dl_", "_Unwind_", "pthread_",
		"rust_panic", "rust_begin_unwind", "_cgo_", "x_cgo_", "crosscall",
	}
	dependencyNames = []string{
		"boost::", "absl::", "folly::", "asio::", "tbb::", "testing::", "Catch::", "doctest::",
		"tokio::", "mio::", "rayon", "crossbeam", "parking_lot", "futures_", "lock_api::",
	}
	// libcFunctions are those in which a thread of a static program commonly stands.
	libcFunctions = strings.Fields(`_start _start_c libc_start_main_stage2 start start_thread clone clone3 syscall execute_native_thread_routine
		read readv pread pread64 write writev pwrite pwrite64 open open64 openat close fsync fdatasync flock lockf fcntl fcntl64 ioctl
		poll ppoll select pselect epoll_wait epoll_pwait accept accept4 connect recv recvfrom recvmsg send sendto sendmsg
		wait wait3 wait4 waitpid waitid system do_system pclose pause sigsuspend sigwait sigwaitinfo sigtimedwait
		sleep usleep nanosleep clock_nanosleep sched_yield sem_wait sem_timedwait do_futex_wait futex_wait
		fgets fread fwrite fflush getline getdelim getchar puts printf fprintf raise gsignal abort exit malloc free`)
)

// nativeOrigin judges a frame by its file and its name. ownHaveLines says that
// the user's code in its module has lines, so that what has none was linked in.
func nativeOrigin(f *stack.Frame, ownHaveLines bool) Origin {
	// Rust writes a trait's method as "<Type as Trait>::method".
	name := strings.TrimLeft(f.Function, "<&")
	file := "/" + f.File
	switch {
	case f.Module == "" && name == "":
		return Runtime
	case name == "" && isLibrary(f.Module):
		return Dependency
	case name == "":
		return Program
	case containsAny(file, runtimeDirectories...), strings.HasPrefix(name, "std::"):
		return Runtime
	// Some of the assembly of Go's runtime has names without a package.
	case strings.HasSuffix(file, ".s") && containsAny(file, "/runtime/", "/internal/bytealg/"):
		return Runtime
	case containsAny(file, dependencyDirectories...):
		return Dependency
	case f.File != "":
		return Own
	case hasAnyPrefix(name, runtimeNames...), isLibcFunction(name):
		return Runtime
	case ownHaveLines, hasAnyPrefix(name, dependencyNames...):
		return Dependency
	}
	return Own
}

func isLibcFunction(name string) bool {
	// The compiler's copies of a function end in ".constprop.0" and the like.
	name, _, _ = strings.Cut(name, ".")
	return slices.Contains(libcFunctions, name)
}

// nativeIdle knows the resting threads of allocators and of the runtimes for
// parallel and asynchronous code. The one that polls is not among them, since
// what it watches may be the answer.
func nativeIdle(a *Actor) bool {
	if a.Thread == nil || a.Wait != nil && a.Wait.Syscall != "futex" {
		return false
	}
	if a.Thread.Name == "jemalloc_bg_thd" || a.calls("background_thread_entry", "blas_thread_server") {
		return true
	}
	// These loops also run the program's work, which is not the user's own if the program is installed.
	loop := a.index("gomp_thread_start", "__kmp_launch_worker", "rayon_core::registry::main_loop", "tokio::runtime::blocking::pool::Inner::run")
	return loop >= 0 && (a.Place.Origin < Program || a.Place.index >= loop)
}

// nativeTest names a test of GoogleTest or of Rust's harness.
func nativeTest(a *Actor) string {
	var outermost string
	for i := range a.Frames {
		f := &a.Frames[i]
		if class, found := strings.CutSuffix(f.Function, "_Test::TestBody"); found {
			return class
		}
		if strings.HasPrefix(f.Function, "test::__rust_begin_short_backtrace") {
			outermost, _, _ = strings.Cut(outermost, "::{")
			return outermost
		}
		if f.Own {
			outermost = f.Function
		}
	}
	return ""
}
