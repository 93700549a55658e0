package symbols_test

import (
	"bytes"
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
	"gostack/stack"
)

// strip splits a program into a stripped one and a debug file in a directory.
func strip(t *testing.T, built, dir string) (program, debug string) {
	t.Helper()
	program, debug = filepath.Join(dir, filepath.Base(built)), filepath.Join(dir, "moved.dbg")
	tb.Output(t, "objcopy", "--only-keep-debug", built, debug)
	tb.Output(t, "objcopy", "--strip-all", built, program)
	return program, debug
}

func buildIDPath(t *testing.T, program string) string {
	t.Helper()
	_, rest, _ := strings.Cut(tb.Output(t, "readelf", "-n", program), "Build ID: ")
	id := strings.Fields(rest)[0]
	return filepath.Join(".build-id", id[:2], id[2:]+".debug")
}

func bank(t *testing.T) string {
	t.Helper()
	return tb.Compile(t, "g++", "bank.cc", "-O2", "-gdwarf-5")
}

func TestStrippedProgramShowsOffsetsAndOneHint(t *testing.T) {
	t.Parallel()
	program, _ := strip(t, bank(t), tb.TempDir(t))
	// A debug file of another build must not be used.
	dir := tb.TempDir(t)
	fixtures.CopyFile(t, tb.Compile(t, "g++", "bank.cc", "-O2", "-gdwarf-4"), filepath.Join(dir, buildIDPath(t, program)))
	r := tb.Run(t, tb.StartAsleep(t, program).ID(), "--debug-dir", dir)
	tb.WantText(t, r.OK(t), " in ?? (+0x", ") from "+program)
	if strings.Contains(r.Stdout, "transfer") || strings.Count(r.Stderr, program+": some frames have no name; install") != 1 {
		t.Fatalf("got %+v", r)
	}
}

func TestDebugFileIsFound(t *testing.T) {
	for name, place := range map[string]func(t *testing.T, program, debug, dir string) (flags []string){
		"by build id": func(t *testing.T, program, debug, dir string) []string {
			fixtures.CopyFile(t, debug, filepath.Join(dir, buildIDPath(t, program)))
			return []string{"--debug-dir", dir}
		},
		"through a link of the user's": func(t *testing.T, _, debug, dir string) []string {
			tb.Check(t, os.Symlink(fixtures.CopyFile(t, debug, filepath.Join(tb.TempDir(t), "elsewhere")), filepath.Join(dir, "bank.debug")))
			return []string{"--debug-dir", dir}
		},
		"in a sysroot": func(t *testing.T, program, debug, dir string) []string {
			fixtures.CopyFile(t, debug, filepath.Join(dir, "usr/lib/debug", buildIDPath(t, program)))
			return []string{"--sysroot", dir}
		},
		"by link": func(t *testing.T, program, debug, _ string) []string {
			tb.Output(t, "objcopy", "--add-gnu-debuglink", fixtures.CopyFile(t, debug, filepath.Join(filepath.Dir(program), ".debug/linked.dbg")), program)
			return nil
		},
		"by link in a debug directory": func(t *testing.T, program, debug, dir string) []string {
			tb.Output(t, "objcopy", "--add-gnu-debuglink", fixtures.CopyFile(t, debug, filepath.Join(dir, filepath.Dir(program), "linked.dbg")), program)
			return []string{"--debug-dir", dir}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program, debug := strip(t, bank(t), tb.TempDir(t))
			flags := place(t, program, debug, tb.TempDir(t))
			tb.Check(t, os.Remove(debug))
			fixtures.WantBank(t, tb.Dump(t, append(flags, tb.StartAsleep(t, program).ID())...))
		})
	}
}

func TestDebugLinkWithoutBuildIDGoesByChecksum(t *testing.T) {
	t.Parallel()
	program, debug := strip(t, tb.Compile(t, "gcc", "chain.c", "-Wl,--build-id=none", "-O2", "-g"), tb.TempDir(t))
	tb.Output(t, "objcopy", "--add-gnu-debuglink", debug, program)
	target := tb.StartAsleep(t, program)
	fixtures.WantChainWithLines(t, tb.Dump(t, target.ID()))
	tb.Output(t, "objcopy", "--redefine-sym", "inner=wrong", debug)
	if frames := tb.Dump(t, target.ID()).Threads[0].Frames; tb.HasChain(frames, "middle") {
		t.Fatalf("a changed debug file was used: %q", tb.Functions(frames))
	}
}

func TestCompressedSections(t *testing.T) {
	for _, method := range []string{"zlib", "zlib-gnu", "zstd"} {
		t.Run(method, func(t *testing.T) {
			t.Parallel()
			program := filepath.Join(tb.TempDir(t), "bank")
			tb.Output(t, "objcopy", "--compress-debug-sections="+method, bank(t), program)
			fixtures.WantBank(t, tb.Dump(t, tb.StartAsleep(t, program).ID()))
		})
	}
}

func TestDwzAndLinkTimeOptimisation(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"-gdwarf-4", "-gdwarf-5"} {
		dir := tb.TempDir(t)
		built := tb.Compile(t, "g++", "bank.cc", "-O2", version)
		program, twin := fixtures.CopyFile(t, built, filepath.Join(dir, "bank")), fixtures.CopyFile(t, built, filepath.Join(dir, "twin"))
		tb.Output(t, "dwz", "--relative", "--multifile", filepath.Join(dir, "shared.dwz"), program, twin)
		target := tb.StartAsleep(t, program)
		fixtures.WantBank(t, tb.Dump(t, target.ID()))
		tb.Check(t, os.Remove(filepath.Join(dir, "shared.dwz")))
		r := tb.Run(t, target.ID())
		tb.WantText(t, r.OK(t)+r.Stderr, "bank::transfer", "shared.dwz is missing")
	}
	fixtures.WantBank(t, tb.Dump(t, tb.StartAsleep(t, tb.Compile(t, "g++", "bank.cc", "-O2", "-g", "-flto")).ID()))
}

func TestMiniDebugInfo(t *testing.T) {
	t.Parallel()
	program, debug := strip(t, tb.Compile(t, "gcc", "chain.c", "-O2", "-g"), tb.TempDir(t))
	tb.Output(t, "objcopy", "--strip-debug", debug)
	tb.Output(t, "xz", debug)
	tb.Output(t, "objcopy", "--add-section", ".gnu_debugdata="+debug+".xz", program)
	tb.WantWhole(t, tb.Dump(t, tb.StartAsleep(t, program).ID()).Threads[0], fixtures.Chain...)
}

func TestSplitDWARF(t *testing.T) {
	for _, build := range fixtures.Combinations([]string{"g++", "clang++"}, []string{"-gdwarf-4", "-gdwarf-5"}) {
		t.Run(strings.Join(build, " "), func(t *testing.T) {
			t.Parallel()
			dir := tb.TempDir(t)
			var objects, parts []string
			// With another unit first, the bases of the second are not zero.
			for _, source := range []string{"library.c", "bank.cc"} {
				object := filepath.Join(dir, source+".o")
				tb.Output(t, build[0], "-O2", build[1], "-gsplit-dwarf", "-x", "c++", "-c", tb.Fixture(source), "-o", object)
				objects, parts = append(objects, object), append(parts, filepath.Join(dir, source+".dwo"))
			}
			program := filepath.Join(dir, "bank")
			tb.Output(t, build[0], append(objects, "-pthread", "-o", program)...)
			target := tb.StartAsleep(t, program)
			fixtures.WantBank(t, tb.Dump(t, target.ID()))
			// Debian's packagers cannot read gcc's DWARF 5.
			packaged := !slices.Equal(build, []string{"g++", "-gdwarf-5"})
			if packaged {
				tb.Output(t, map[string]string{"-gdwarf-4": "dwp", "-gdwarf-5": "llvm-dwp"}[build[1]], append(parts, "-o", program+".dwp")...)
			}
			tb.Check(t, os.Remove(parts[1]))
			if packaged {
				fixtures.WantBank(t, tb.Dump(t, target.ID()))
				tb.Check(t, os.Remove(program+".dwp"))
			}
			r := tb.Run(t, target.ID())
			tb.WantText(t, r.OK(t)+r.Stderr, "bank::transfer", "bank.cc.dwo is missing")
		})
	}
}

func withDebuginfod(t *testing.T, server, cache string, args ...string) tb.Result {
	t.Helper()
	cmd := exec.Command(tb.Gostack(t), append(args, "-f", "json")...)
	cmd.Env = []string{"DEBUGINFOD_URLS=" + server, "DEBUGINFOD_CACHE_PATH=" + cache, "DEBUGINFOD_TIMEOUT=2"}
	return tb.Finish(t, cmd)
}

func TestDebuginfodOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	tb.NeedRoot(t)
	if exec.Command(tb.Tool(t, "unshare"), "--net", "true").Run() != nil {
		tb.Unsupported(t, "network namespaces")
	}
	served, cache := tb.TempDir(t), tb.TempDir(t)
	program, debug := strip(t, bank(t), tb.TempDir(t))
	tb.Check(t, os.Rename(debug, filepath.Join(served, "bank.debug")))
	target := tb.StartAsleep(t, program)
	// Debian's debuginfod cannot be told to listen on loopback alone, so it gets
	// a network that has nothing else.
	server := tb.Launch(t, exec.Command("unshare", "--net", "sh", "-c", `"$0" link set lo up && echo ready && exec "$@"`,
		tb.Tool(t, "ip"), tb.Tool(t, "debuginfod"), "-d", ":memory:", "-p", "8002", "-F", served))
	server.Expect("ready")
	dump := func(flags ...string) tb.Result {
		cmd := exec.Command(tb.Tool(t, "nsenter"), slices.Concat([]string{"--net", "-t", server.ID(), tb.Gostack(t), "-f", "json", target.ID()}, flags)...)
		cmd.Env = []string{"DEBUGINFOD_URLS=http://127.0.0.1:8002", "DEBUGINFOD_CACHE_PATH=" + cache}
		return tb.Finish(t, cmd)
	}
	var r tb.Result
	tb.Eventually(t, "the server has the file", func() bool {
		if strings.Contains(dump().OK(t), "transfer") {
			t.Fatal("it was used without --debuginfod")
		}
		r = dump("--debuginfod")
		return strings.Contains(r.OK(t), "transfer")
	})
	fixtures.WantBank(t, tb.Parse(t, r.Stdout).Processes[0])
	tb.WantText(t, r.Stderr, "downloading debug information for "+program)
	// The cache has the layout that other clients use, and needs no server.
	id := strings.NewReplacer(".build-id", "", "/", "", ".debug", "").Replace(buildIDPath(t, program))
	if _, err := os.Stat(filepath.Join(cache, id, "debuginfo")); err != nil {
		t.Fatal(err)
	}
	fixtures.WantBank(t, tb.Parse(t, withDebuginfod(t, "http://127.0.0.1:"+tb.FreePort(t), cache, "--debuginfod", target.ID()).OK(t)).Processes[0])
}

func TestBadDebuginfodServerCostsOnlyNames(t *testing.T) {
	program, _ := strip(t, tb.Compile(t, "gcc", "chain.c", "-O2", "-g", "-static"), tb.TempDir(t))
	other := bank(t)
	for want, handler := range map[string]http.HandlerFunc{
		"sent nothing for 2s": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"another build id":    func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, other) },
		"500":                 func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			tb.Check(t, err)
			defer listener.Close()
			go func() { _ = http.Serve(listener, handler) }()
			cache := tb.TempDir(t)
			r := withDebuginfod(t, "http://"+listener.Addr().String(), cache, "--debuginfod", tb.StartAsleep(t, program).ID())
			tb.WantWhole(t, mainThread(t, r), "??", "??", "??", "??")
			tb.WantText(t, r.Stderr, want)
			if kept, _ := filepath.Glob(cache + "/*/*"); len(kept) > 0 {
				t.Fatalf("the cache now has %q", kept)
			}
		})
	}
}

// damage overwrites a few bytes of the sections that only we read, or cuts the file.
func damage(t *testing.T, whole []byte, random *rand.Rand) []byte {
	t.Helper()
	file, err := elf.NewFile(bytes.NewReader(whole))
	tb.Check(t, err)
	if random.IntN(8) == 0 {
		return whole[:random.IntN(len(whole))]
	}
	sections := slices.DeleteFunc(file.Sections, func(s *elf.Section) bool { return !strings.HasPrefix(s.Name, ".debug_") })
	data := bytes.Clone(whole)
	for range 1 + random.IntN(40) {
		s := sections[random.IntN(len(sections))]
		data[s.Offset+random.Uint64N(min(s.FileSize, 1<<random.IntN(16)))] = byte(random.Uint32())
	}
	return data
}

func TestDamagedDebugFileCostsOnlyItsOwnNames(t *testing.T) {
	for symbolizer, rounds := range map[string]int{"auto": 80, "delve": 25} {
		t.Run(symbolizer, func(t *testing.T) {
			t.Parallel()
			dir := tb.TempDir(t)
			program, debug := strip(t, tb.Compile(t, "g++", "bank.cc", "-O2", "-gdwarf-5", "-static"), dir)
			whole, err := os.ReadFile(debug)
			tb.Check(t, err)
			target, random := tb.StartAsleep(t, program), rand.New(rand.NewPCG(5, 6))
			want := fixtures.Addresses(tb.Dump(t, target.ID()).Threads[1].Frames)
			warnings := 0
			for round := range rounds {
				data := damage(t, whole, random)
				tb.Check(t, os.WriteFile(program+".debug", data, 0o644))
				r := tb.Run(t, "-f", "json", "--symbolizer", symbolizer, target.ID())
				thread := tb.Parse(t, r.OK(t)).Processes[0].Threads[1]
				if got := slices.Compact(fixtures.Addresses(thread.Frames)); !slices.Equal(got, want) || thread.End != stack.Complete {
					t.Fatalf("round %d: %v, ending %s", round, got, thread.End)
				}
				if len(data) == len(whole) {
					tb.WantChain(t, thread.Frames, "bank::transfer")
				}
				warnings += strings.Count(r.Stderr, fmt.Sprintf("%s: de", program))
			}
			if warnings == 0 {
				t.Fatal("no damage was reported")
			}
		})
	}
}
