package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

// helpedFlags returns the long flags that each command's help lists. The dump is "".
func helpedFlags(t *testing.T) map[string][]string {
	t.Helper()
	_, listing, _ := strings.Cut(tb.Run(t, "--help").OK(t), "COMMANDS:\n")
	listing, _, _ = strings.Cut(listing, "\n\n")
	commands := []string{""}
	for line := range strings.Lines(listing) {
		commands = append(commands, strings.Fields(line)[0])
	}
	flags := map[string][]string{}
	for _, command := range commands {
		_, options, _ := strings.Cut(tb.Run(t, strings.Fields(command+" --help")...).OK(t), "OPTIONS:\n")
		for _, m := range regexp.MustCompile(`(?m)^ +(--[a-z-]+)`).FindAllStringSubmatch(options, -1) {
			flags[command] = append(flags[command], m[1])
		}
		// Every command has just taken this one, though not all list it.
		flags[command] = slices.Compact(slices.Sorted(slices.Values(append(flags[command], "--help"))))
	}
	if !slices.Contains(flags[""], "--tree") || !slices.Contains(flags["core"], "--sysroot") {
		t.Fatalf("cannot read the help: %q", flags)
	}
	return flags
}

func generated(t *testing.T, what string) string {
	t.Helper()
	path := filepath.Join(tb.TempDir(t), "gostack."+what)
	tb.Check(t, os.WriteFile(path, []byte(tb.Run(t, "--generate", what).OK(t)), 0o644))
	return path
}

func TestManPageRendersWithEveryCommandAndFlag(t *testing.T) {
	t.Parallel()
	man := exec.Command(tb.Tool(t, "man"), "--warnings", "--local-file", generated(t, "man"))
	man.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "MANWIDTH=80")
	r := tb.Finish(t, man)
	if page := r.OK(t); r.Stderr != "" || strings.ContainsAny(page, "`\\") {
		t.Fatalf("markup shows, or roff complains: %s\n%s", r.Stderr, page)
	}
	for command, flags := range helpedFlags(t) {
		tb.WantText(t, r.Stdout, strings.TrimSpace("gostack "+command)+" [flags]")
		for _, flag := range flags {
			if !regexp.MustCompile(`(?m)^ +(-\w, )?` + flag + `\s`).MatchString(r.Stdout) {
				t.Errorf("the page has no entry for %s", flag)
			}
		}
	}
}

func TestCompletionsOfferWhatTheCommandLineTakes(t *testing.T) {
	for _, shell := range []string{"bash", "zsh", "fish"} {
		t.Run(shell, func(t *testing.T) {
			t.Parallel()
			tb.Tool(t, shell)
			tb.Tool(t, "zsh") // for its terminal
			script, dir := generated(t, shell), tb.TempDir(t)
			tb.Check(t, os.Mkdir(filepath.Join(dir, "saved-root"), 0o755))
			tb.Check(t, os.WriteFile(filepath.Join(dir, "saved-core"), nil, 0o644))
			// A shell that expanded this name would make a file.
			const hostile = "zq$(touch ran)"
			target := tb.StartAsleep(t, fixtures.PlaceProgram(t, tb.Compile(t, "gcc", "chain.c", "-O2", "-g"), filepath.Join(tb.TempDir(t), hostile)))
			offers := func(line string) []string {
				cmd := exec.Command("bash", filepath.Join(tb.Root(), "packaging", "complete.sh"), shell, line, script)
				cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(tb.Gostack(t))+":"+os.Getenv("PATH"))
				var words []string
				for word := range strings.Lines(tb.Finish(t, cmd).OK(t)) {
					// Shells differ in how they mark a directory and quote a word.
					words = append(words, strings.NewReplacer("\n", "", "/", "", `\`, "", "--format=", "").Replace(word))
				}
				slices.Sort(words)
				return slices.Compact(words)
			}
			cases := map[string][]string{
				"gostack dem":                       {"demo"},
				"gostack --tag a=b -f json dem":     {"demo"},
				"gostack core --goroutines ":        {"all", "grouped", "none"},
				"gostack --format=js":               {"json"},
				"gostack --sample kernel,sc":        {"kernel,sched"},
				"gostack core saved-":               {"saved-core", "saved-root"},
				"gostack -o saved-c":                {"saved-core"},
				"gostack core --sysroot saved-":     {"saved-root"},
				"gostack run --timeout 3 -- sha256": {"sha256sum"},
				"gostack run cat saved-c":           {"saved-core"},
				"gostack run -- cat --kill-af":      nil,
				"gostack --name zq":                 {hostile},
			}
			for command, flags := range helpedFlags(t) {
				cases["gostack "+command+" --"] = flags
			}
			for line, want := range cases {
				got := offers(line)
				if strings.HasSuffix(line, "sha256") { // a machine may have more of these
					got = slices.DeleteFunc(got, func(word string) bool { return word != "sha256sum" })
				}
				if !slices.Equal(got, want) {
					t.Errorf("%q offers %q, want %q", line, got, want)
				}
			}
			if got := offers("gostack " + target.ID()); !slices.Contains(got, target.ID()) {
				t.Errorf("process %d is not among %q", target.PID, got)
			}
			if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
				t.Error("a process's name was run")
			}
		})
	}
}

func TestGenerateRefusesWhatItCannotMake(t *testing.T) {
	t.Parallel()
	fixtures.WantRefusal(t, tb.Run(t, "--generate", "csh"), 2, "one of man, bash, zsh, fish")
	fixtures.WantRefusal(t, tb.Run(t, "--generate"), 2, "one of man, bash, zsh, fish")
}

func TestLinksNamedPstackAndGstackPrintOnlyThreadsAndFrames(t *testing.T) {
	for _, name := range []string{"pstack", "gstack"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			link := filepath.Join(tb.TempDir(t), name)
			tb.Check(t, os.Symlink(tb.Gostack(t), link))
			run := func(args ...string) tb.Result { return tb.Finish(t, exec.Command(link, args...)) }

			// As gdb does, it lists the last thread first, and says nothing of the deadlock.
			r := run(tb.StartAsleep(t, tb.Compile(t, "g++", "bank.cc", "-O2", "-gdwarf-5")).ID())
			const frames = `(#\d+ +0x[0-9a-f]{16} in .*\n)+`
			threads := `^Thread 3 \(LWP \d+.*\):\n` + frames + `Thread 2 .*:\n` + frames + `Thread 1 .*:\n` + frames + `$`
			if !regexp.MustCompile(threads).MatchString(r.OK(t)) || r.Stderr != "" {
				t.Errorf("got %+v", r)
			}
			tb.WantText(t, r.Stdout, " in bank::transfer () at ")

			// A lone thread has no heading.
			if text := run(fixtures.Sleeper(t).ID()).OK(t); !regexp.MustCompile(`^` + frames + `$`).MatchString(text) {
				t.Errorf("got:\n%s", text)
			}
			if r := run(); r.Code != 1 || r.Stdout != "" || !strings.HasPrefix(r.Stderr, "Usage: "+name+" ") {
				t.Errorf("without an argument: %+v", r)
			}
			fixtures.WantRefusal(t, run("2147483647"), 1, "2147483647")
		})
	}
}
