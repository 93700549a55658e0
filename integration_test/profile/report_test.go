package profile_test

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"gostack/integration_test/internal/fixtures"
	tb "gostack/internal/testbed"
)

func savedText(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(tb.Fixture("saved/" + name))
	tb.Check(t, err)
	return string(data)
}

// reportOn runs report on some standard input.
func reportOn(t *testing.T, input string, args ...string) tb.Result {
	t.Helper()
	cmd := exec.Command(tb.Gostack(t), append([]string{"report", "-"}, args...)...)
	cmd.Stdin = strings.NewReader(input)
	return tb.Finish(t, cmd)
}

func gzipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}

// These files are of version 1, which every later gostack must read. Never regenerate them.
func TestReportReadsVersion1(t *testing.T) {
	tb.WantText(t, reportOn(t, savedText(t, "dump-v1.json")).OK(t),
		`Process 4242 "bank" on ci-7 at 2026-01-05T10:00:00Z (x86-64, 3 threads, longest pause 61µs)`, "Deadlock: LWP 4243 waits for",
		"#1  0x000055d0c1f3e2a4 in bank::transfer () at bank.cc:14")
	const want = "env=prod;shop;[goroutines];tenant=acme;worker 12\n" +
		"env=prod;shop;[incomplete: depth];shop+0x2000 1\n" +
		"env=prod;shop;main;checkout;price 3\n" +
		"env=prod;shop;worker 4\n"
	if got := reportOn(t, savedText(t, "profile-v1.jsonl"), "-f", "folded").OK(t); got != want {
		t.Fatalf("got\n%s\nwant\n%s", got, want)
	}
	tb.WantText(t, reportOn(t, savedText(t, "profile-v1.jsonl")).OK(t), "4 ticks wanted, 3 taken, 1 missed; total pause 150µs, longest 60µs",
		"   80.0%   80.0%        16  worker", "3 samples, 15.0% (LWP 100 \"shop\")", "1.0 MiB resident")
}

func TestReportPrintsADumpAsItWouldHaveBeen(t *testing.T) {
	p := tb.StartAsleep(t, tb.Compile(t, "gcc", "crowd.c", "-O2", "-g"), "5", "3")
	saved := tb.Run(t, "-f", "json", "--stop", "none", p.ID()).OK(t)
	for _, flag := range []string{"--format=text", "--group", "--format=folded"} {
		direct, again := tb.Run(t, flag, "--stop", "none", p.ID()).OK(t), reportOn(t, saved, flag).OK(t)
		if _, body, _ := strings.Cut(direct, "\n"); !strings.HasSuffix(again, body) || body == "" {
			t.Errorf("%s: got\n%s\nwant\n%s", flag, again, direct)
		}
	}
	if again := reportOn(t, saved, "-f", "json").OK(t); again != saved {
		t.Errorf("JSON changed on its way through:\n%s\n%s", again, saved)
	}
}

func TestReportReadsUntidyFilesLikeCleanOnes(t *testing.T) {
	for _, name := range []string{"dump-v1.json", "profile-v1.jsonl"} {
		clean := savedText(t, name)
		var pretty bytes.Buffer
		for line := range strings.Lines(clean) {
			tb.Check(t, json.Indent(&pretty, []byte(line), "", "  "))
		}
		var wide []byte
		for _, unit := range utf16.Encode([]rune("\ufeff" + clean)) {
			wide = append(wide, byte(unit), byte(unit>>8))
		}
		want := reportOn(t, clean).OK(t)
		for how, text := range map[string]string{
			"BOM": "\ufeff" + clean, "CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "blank lines": "\n" + strings.ReplaceAll(clean, "\n", "\n \n\n"),
			"gzip": gzipped(clean), "pretty": pretty.String(), "no last newline": strings.TrimSpace(clean), "UTF-16": string(wide),
			"all": gzipped("\ufeff" + strings.ReplaceAll(pretty.String(), "\n", "\r\n\r\n")),
		} {
			if r := reportOn(t, text); r.Stdout != want || r.Stderr != "" {
				t.Errorf("%s with %s: %s%s", name, how, r.Stderr, r.Stdout)
			}
		}
	}
}

func TestReportRefusesByFileAndLineAndWritesNothing(t *testing.T) {
	dir := tb.TempDir(t)
	bad, out := filepath.Join(dir, "bad.jsonl"), filepath.Join(dir, "out")
	tb.Check(t, os.WriteFile(bad, []byte(strings.Replace(savedText(t, "profile-v1.jsonl"), `{"thread":`, `oops {"thread":`, 1)), 0o644))
	for _, format := range []string{"json", "html"} {
		r := tb.Run(t, "report", tb.Fixture("saved/dump-v1.json"), bad, "-f", format, "-o", out)
		if _, err := os.Stat(out); r.Code != 1 || !strings.HasPrefix(r.Stderr, "gostack: "+bad+":3: ") || err == nil {
			t.Errorf("exit code %d, wrote: %t\n%s", r.Code, err == nil, r.Stderr)
		}
	}
	for want, args := range map[string][]string{
		"which file": nil, "later than": {bad, "--from", "2", "--to", "1"}, "only dumps": {tb.Fixture("saved/dump-v1.json"), "--from", "1"},
		"is a directory": {dir}, "no such file": {out},
	} {
		if r := tb.Run(t, append([]string{"report"}, args...)...); r.Code == 0 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%q: exit code %d\n%s", args, r.Code, r.Stderr)
		}
	}
}

func TestReportMergesHostsAndRates(t *testing.T) {
	dump := savedText(t, "dump-v1.json")
	// Another host has the same program at another address.
	other := strings.NewReplacer("ci-7", "ci-8", "0x55d0", "0x5611").Replace(dump)
	tb.WantText(t, reportOn(t, dump+other).OK(t), "on ci-7", "\n\nProcess 4242 \"bank\" on ci-8")
	tb.WantText(t, reportOn(t, dump+other, "--group").OK(t), "on ci-7", "on ci-8", "4 samples, 66.7%")
	tb.WantText(t, reportOn(t, dump+other, "-f", "folded", "--tag", "fleet=eu").OK(t), "fleet=eu;bank;bank::transfer;__lll_lock_wait 4\n")

	// At half the rate, a sample stands for twice the time.
	fast := savedText(t, "profile-v1.jsonl")
	slow := strings.Replace(fast, `"rate_hz":100`, `"rate_hz":50`, 1)
	tb.WantText(t, reportOn(t, fast+slow, "-f", "folded").OK(t), "checkout;price 9\n")
	merged := reportOn(t, gzipped(fast)+gzipped(dump+slow), "-f", "json").OK(t)
	tb.WantText(t, reportOn(t, merged, "-f", "folded").OK(t), "checkout;price 9\n", "__lll_lock_wait 2\n")
}

func TestReportNamesFramesAfterwards(t *testing.T) {
	whole, dir, debugDir := tb.Compile(t, "gcc", "crowd.c", "-O2", "-g", "-Wl,--build-id=0xabcdef0123"), tb.TempDir(t), tb.TempDir(t)
	stripped, debug := filepath.Join(dir, "crowd"), filepath.Join(debugDir, ".build-id/ab/cdef0123.debug")
	tb.Check(t, os.MkdirAll(filepath.Dir(debug), 0o755))
	tb.Output(t, "objcopy", "--only-keep-debug", whole, debug)
	tb.Output(t, "objcopy", "--strip-all", whole, stripped)
	p := tb.StartAsleep(t, stripped, "1", "1")
	dump, profile := tb.Run(t, "-f", "json", p.ID()).OK(t), tb.Run(t, "profile", "--duration", "0.05", "-f", "json", p.ID()).OK(t)
	tb.Check(t, os.Remove(stripped))
	sysroot := tb.TempDir(t)
	tb.Check(t, os.MkdirAll(filepath.Join(sysroot, dir), 0o755))
	tb.Output(t, "cp", whole, filepath.Join(sysroot, stripped))
	for _, saved := range []string{dump, profile} {
		tb.WantText(t, reportOn(t, saved, "-f", "folded").OK(t), ";crowd+0x")
		for _, flag := range []string{"--debug-dir=" + debugDir, "--sysroot=" + sysroot} {
			tb.WantText(t, reportOn(t, saved, "-f", "folded", flag).OK(t), ";sleeper;descend;descend;")
		}
		tb.WantText(t, reportOn(t, saved, "--debug-dir", dir).Stderr, "found no file with build id abcdef0123")
	}
	named := tb.Parse(t, reportOn(t, dump, "-f", "json", "--debug-dir", debugDir).OK(t))
	fixtures.WantLine(t, tb.Thread(t, named.Processes[0], "sleeper").Frames, "descend", "crowd.c", "pause();")
}

func TestNamesStayTextInEveryProfileFormat(t *testing.T) {
	const name = "::error::a;b 7\nforged 9\x1b[31m\u202e</script>##[error]BAD"
	m := makeProfile(name, name)
	sample := m.sample(1, name, name, "leaf")
	sample.Wait, sample.Labels = name, map[string]string{name: name}
	m.tick(3, sample)
	saved, err := os.ReadFile(m.save(t))
	tb.Check(t, err)
	for _, format := range []string{"text", "json", "folded", "pprof", "html"} {
		text := reportOn(t, strings.ReplaceAll(string(saved), "BAD", "\xff"), "-f", format, "--tag", "k\xff="+name).OK(t)
		if format == "pprof" {
			path := filepath.Join(tb.TempDir(t), "hostile.pprof")
			tb.Check(t, os.WriteFile(path, []byte(text), 0o644))
			text = tb.Output(t, "go", "tool", "pprof", "-traces", path)
		}
		tb.WantText(t, text, "forged")
		for _, forgery := range []string{"\nforged", "\x1b", "\u202e", "\n::error", "##["} {
			if strings.Contains("\n"+text, forgery) || !utf8.ValidString(text) {
				t.Errorf("%s holds %q, or invalid UTF-8", format, forgery)
			}
		}
		// The tags, the process, the labels and two frames.
		if format == "folded" && (strings.Count(text, ";") != 4 || strings.Count(text, "\n") != 1 || !strings.HasSuffix(text, ";leaf 3\n")) {
			t.Errorf("folded: %s", text)
		}
		if format == "html" && strings.Count(text, "</script") != 2 {
			t.Error("a name ends a script element")
		}
	}
}
