package explain

import (
	"path"
	"slices"
	"strings"

	"gostack/stack"
)

const pythonLanguage stack.Language = "python"

var python = language{name: pythonLanguage, origin: pythonOrigin, idle: pythonIdle, inherited: pythonInherited, test: pythonTest}

func pythonOrigin(f *stack.Frame) Origin {
	switch {
	case containsAny(f.File, "/site-packages/", "/dist-packages/"):
		return Dependency
	case strings.HasPrefix(f.File, "<frozen "), containsAny(f.File, "/lib/python3", "/lib64/python3"):
		return Runtime
	// An installed command starts in a script outside its package.
	case slices.Contains(pythonRunners, path.Base(f.File)):
		return Dependency
	}
	return Own
}

var pythonRunners = []string{"pytest", "pytest-3", "py.test", "tox", "nox", "coverage"}

// A pythonFunction is one of the standard library or of a package.
type pythonFunction struct{ file, name string }

func (p pythonFunction) is(f *stack.Frame) bool {
	return f.Language == pythonLanguage && strings.HasSuffix(f.File, "/"+p.file) && (f.Function == p.name || strings.HasSuffix(f.Function, "."+p.name))
}

// pythonServants are the threads that the standard library keeps for pools and
// queues, each with the functions in which it waits for work.
var pythonServants = []struct {
	loop  pythonFunction
	rests []string
}{
	{pythonFunction{"concurrent/futures/thread.py", "_worker"}, nil},
	{pythonFunction{"concurrent/futures/process.py", "_process_worker"}, []string{"get"}},
	{pythonFunction{"concurrent/futures/process.py", "_queue_management_worker"}, []string{"wait"}},
	{pythonFunction{"concurrent/futures/process.py", "wait_result_broken_or_wakeup"}, []string{"wait"}},
	{pythonFunction{"multiprocessing/pool.py", "worker"}, []string{"get"}},
	{pythonFunction{"multiprocessing/pool.py", "_handle_workers"}, []string{"_wait_for_updates"}},
	{pythonFunction{"multiprocessing/pool.py", "_handle_tasks"}, nil},
	{pythonFunction{"multiprocessing/pool.py", "_handle_results"}, []string{"recv"}},
	{pythonFunction{"multiprocessing/queues.py", "_feed"}, []string{"wait"}},
	{pythonFunction{"multiprocessing/resource_tracker.py", "main"}, nil},
	{pythonFunction{"multiprocessing/forkserver.py", "main"}, []string{"select"}},
}

func pythonIdle(a *Actor) bool {
	var callee string
	for i := range a.Frames {
		f := &a.Frames[i]
		if f.Language != pythonLanguage {
			continue
		}
		for _, servant := range pythonServants {
			if servant.loop.is(f) {
				return callee == "" || slices.Contains(servant.rests, callee)
			}
		}
		callee = f.Function[strings.LastIndexByte(f.Function, '.')+1:]
	}
	return false
}

// pythonChild is where a child of multiprocessing starts its own work.
var pythonChild = pythonFunction{"multiprocessing/process.py", "_bootstrap"}

// pythonInherited also counts the line of "python -c", with which
// multiprocessing spawns its helpers.
func pythonInherited(a *Actor) bool {
	return slices.ContainsFunc(a.Frames[:a.Place.index], func(f stack.Frame) bool { return pythonChild.is(&f) }) ||
		a.Place.Frame.Language == pythonLanguage && a.Place.Frame.File == "<string>"
}

// The functions through which a framework calls a test.
var (
	pytestCall   = pythonFunction{"_pytest/python.py", "pytest_pyfunc_call"}
	unittestCall = pythonFunction{"unittest/case.py", "run"}
)

// pythonTest names a test as its framework selects it. In a fixture, setUp or
// tearDown the test has no frame, and the framework's own record names it.
func pythonTest(a *Actor) string {
	name := pythonTestByFrames(a)
	if name == "" && a.Thread != nil {
		return a.Thread.Test
	}
	return name
}

func pythonTestByFrames(a *Actor) string {
	for i := range a.Frames {
		switch runner := &a.Frames[i]; {
		case pytestCall.is(runner):
			if test := pythonTestFrame(a, i); test != nil {
				return path.Base(test.File) + "::" + strings.ReplaceAll(test.Function, ".", "::")
			}
		case unittestCall.is(runner):
			if test := pythonTestFrame(a, i); test != nil {
				return strings.TrimSuffix(path.Base(test.File), ".py") + "." + test.Function
			}
		}
	}
	return ""
}

// pythonTestFrame returns the outermost test that a runner's frame has called,
// through any decorators. A test that is a coroutine is in a task.
func pythonTestFrame(a *Actor, runner int) *stack.Frame {
	if test := outermostPythonTest(a.Frames[:runner]); test != nil {
		return test
	}
	for _, g := range a.Process.Tasks {
		if test := outermostPythonTest(g.Frames); test != nil {
			return test
		}
	}
	return nil
}

func outermostPythonTest(frames []stack.Frame) *stack.Frame {
	for i := range slices.Backward(frames) {
		f := &frames[i]
		if f.Language == pythonLanguage && strings.HasPrefix(f.Function[strings.LastIndexByte(f.Function, '.')+1:], "test") {
			return f
		}
	}
	return nil
}
