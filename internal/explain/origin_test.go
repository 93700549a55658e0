package explain

import (
	"regexp"
	"testing"

	"gostack/stack"
)

const (
	app  = "/home/ci/build/app"
	libc = "/usr/lib/x86_64-linux-gnu/libc.so.6"
)

func frame(function, file, module string) stack.Frame {
	return stack.Frame{Function: function, File: file, Module: module}
}

func dumpOf(frames ...stack.Frame) *stack.Snapshot {
	return &stack.Snapshot{Processes: []*stack.Process{{PID: 1, Threads: []*stack.Thread{{TID: 1, Frames: frames}}}}}
}

func TestOwnFramesAreToldFromOthers(t *testing.T) {
	for own, frames := range map[bool][]stack.Frame{
		true: {
			frame("shop::move", "/src/pool.cc", app),
			frame("settle", "", app),
			frame("read", "/src/io.c", app),
			frame("core::Engine::run", "/src/core/engine.cc", app),
			frame("tick", "/home/ci/vm/src/runtime/clock.c", app),
			frame("render", "lib/render.c", "/usr/local/lib/librender.so.1"),
			frame("<shop::Cart as core::ops::Drop>::drop", "", app),
			frame("main.main", "/src/main.go", app),
			frame("shop/internal/db.Open", "shop/internal/db/db.go", app),
			frame("example.com/shop.(*Cart).Add", "/src/shop/cart.go", app),
			frame("shop.Map[go.shape.*net/http.Client]", "/src/shop/map.go", app),
		},
		false: {
			frame("pthread_mutex_lock", "./nptl/pthread_mutex_lock.c", libc),
			frame("qsort", "", "/opt/conda/lib/libc.so.6"),
			frame("__futex_abstimed_wait_common", "", app),
			frame("waitpid", "", app),
			frame("", "", app),
			frame("lock", "/usr/include/c++/12/bits/std_mutex.h", app),
			frame("boost::asio::io_context::run", "/usr/include/boost/asio/impl/io_context.ipp", app),
			frame("SSL_read", "", "/usr/lib/x86_64-linux-gnu/libssl.so.3"),
			frame("aeMain", "", "/usr/bin/redis-server"),
			frame("<alloc::boxed::Box<F> as core::ops::FnOnce>::call_once", "", app),
			frame("park", "/home/ci/.cargo/registry/src/tokio-1.0/src/park.rs", app),
			frame("net/http.(*Client).Do", "net/http/client.go", app),
			frame("runtime.goexit", "/opt/go/src/runtime/asm_amd64.s", app),
			frame("gogo", "runtime/asm_amd64.s", app),
			frame("example.com/pq.(*conn).recv", "example.com/pq@v1.10.9/conn.go", app),
			frame("example.com/pq.(*conn).recv", "/src/shop/vendor/example.com/pq/conn.go", app),
			frame("main.main.gowrap1", "/src/main.go", app),
			frame("main.main", "_testmain.go", app),
		},
	} {
		for _, f := range frames {
			dump := dumpOf(f)
			Mark(dump, nil)
			if Marked(dump) != own {
				t.Errorf("%s at %q from %s: want own to be %v", f.Function, f.File, f.Module, own)
			}
		}
	}
}

func placeOf(dump *stack.Snapshot, own *regexp.Regexp) Place {
	Mark(dump, own)
	return Summarize(dump).Chain[0].Place
}

func TestThePlaceIsTheFrameClosestToTheUser(t *testing.T) {
	const server = "/usr/sbin/server"
	for want, frames := range map[string][]stack.Frame{
		"fetch":  {frame("read", "", libc), frame("SSL_read", "", "/usr/lib/libssl.so.3"), frame("fetch", "a.c", app), frame("main", "a.c", app)},
		"serve":  {frame("read", "", libc), frame("SSL_read", "", "/usr/lib/libssl.so.3"), frame("", "", server), frame("serve", "", server)},
		"SSL_in": {frame("read", "", libc), frame("SSL_in", "", "/usr/lib/libssl.so.3"), frame("start_thread", "", libc)},
		"pause":  {frame("", "", libc), frame("pause", "", libc), frame("start_thread", "", libc)},
		// What has no lines was linked in, where the user's code has them.
		"unpack": {frame("inflate", "", app), frame("unpack", "a.c", app)},
		"script": {
			frame("helper", "", app), {Function: "script", File: "a.toy", Module: app, Language: "toy"}, frame("evaluate", "", app),
		},
		"example.com/tool/run.Wait": {
			frame("example.com/lib.Get", "/go/pkg/mod/example.com/lib@v1.0.0/get.go", app),
			frame("example.com/tool/run.Wait", "/go/pkg/mod/example.com/tool@v2.1.0/run/wait.go", app),
			frame("main.main", "/go/pkg/mod/example.com/tool@v2.1.0/main.go", app),
		},
		"net/http.(*persistConn).writeLoop": {
			frame("runtime.gopark", "runtime/proc.go", app), frame("net/http.(*persistConn).writeLoop", "net/http/transport.go", app),
			frame("runtime.goexit", "runtime/asm_amd64.s", app),
		},
	} {
		if got := placeOf(dumpOf(frames...), nil).Frame.Function; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOwnReplacesTheRule(t *testing.T) {
	dump := dumpOf(frame("read", "", libc), frame("fetch", "net/fetch.c", app), frame("checkout", "shop/cart.c", app))
	if got := placeOf(dump, regexp.MustCompile("^shop/")).Frame.Function; got != "checkout" || dump.Processes[0].Threads[0].Frames[1].Own {
		t.Errorf("the place is %s, in %+v", got, dump.Processes[0].Threads[0].Frames)
	}
}

func TestAWrappedWaitIsToldByItsCallers(t *testing.T) {
	const server = "/usr/sbin/server"
	var frames []stack.Frame
	for _, function := range []string{"WaitEventSetWait", "WaitLatch", "", "XactLockTableWait", "heap_update", "main"} {
		frames = append(frames, frame(function, "", server))
	}
	place := placeOf(dumpOf(frames...), nil)
	if place.Wrapper != &frames[3] || place.Caller != &frames[4] || place.Under {
		t.Errorf("got %+v", place)
	}
	if place := placeOf(dumpOf(frames[2:]...), nil); !place.Under {
		t.Errorf("a nameless frame is inward of %+v", place)
	}
	if place := placeOf(dumpOf(frame("await_reply", "a.c", app), frame("main", "a.c", app)), nil); place.Caller != nil {
		t.Errorf("the user's own line needs no caller: %+v", place)
	}
}
