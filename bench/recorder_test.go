package bench_test

import (
	"bufio"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"gostack/internal/procfs"
	tb "gostack/internal/testbed"
)

var recorderLength = flag.Duration("recorder-length", 10*time.Minute, "how long BenchmarkRecorder runs; it keeps a tenth of that")

// A watched server is redis-server under load, with a gostack on it.
type watched struct {
	server, gostack *tb.Program
	socket, dir     string
	messages        strings.Builder
}

func watchRedis(b *testing.B, args ...string) *watched {
	w := &watched{dir: tb.TempDir(b)}
	w.server, w.socket = tb.Redis(b)
	cmd := exec.Command(tb.Gostack(b), append([]string{"profile", "-o", filepath.Join(w.dir, "%n.txt"), w.server.ID()}, args...)...)
	cmd.Stderr = &w.messages
	w.gostack = tb.Launch(b, cmd)
	return w
}

// load sends 200 requests a second, and once a second 5,000 more at once, until the server ends.
func (w *watched) load(connection net.Conn) {
	defer connection.Close()
	replies := bufio.NewReader(connection)
	for round := 0; ; round++ {
		time.Sleep(5 * time.Millisecond)
		n := 1
		if round%200 == 0 {
			n = 5000
		}
		commands := []string{"SET key:%d value\r\n", "INCR count:%d\r\n", "SADD set %d\r\n"}
		var batch []byte
		for i := range n {
			batch = fmt.Appendf(batch, commands[(round+i)%len(commands)], (round+i)%10000)
		}
		_, err := connection.Write(batch)
		for i := 0; i < n && err == nil; i++ {
			_, err = replies.ReadString('\n')
		}
		if err != nil {
			return
		}
	}
}

func (w *watched) peakMiB() float64 {
	return float64(procfs.Fields(procfs.Root.Text(procfs.Path(w.gostack.PID, "status"))).Number("VmHWM")) / 1024
}

func (w *watched) files(b *testing.B) []string {
	names, err := filepath.Glob(filepath.Join(w.dir, "*.txt"))
	tb.Check(b, err)
	return names
}

// end returns for how long the server was paused in all.
func (w *watched) end(b *testing.B) time.Duration {
	tb.Check(b, w.gostack.Cmd.Process.Signal(os.Interrupt))
	tb.Check(b, w.gostack.Cmd.Wait())
	match := regexp.MustCompile(`total pause (\S+),`).FindStringSubmatch(w.messages.String())
	if match == nil {
		b.Fatalf("no account of the sampling in %q", &w.messages)
	}
	pause, err := time.ParseDuration(match[1])
	tb.Check(b, err)
	return pause
}

// stall shows that a recorder which has saved nothing would have.
func (w *watched) stall(b *testing.B) {
	before := len(w.files(b))
	tb.Output(b, "redis-cli", "-s", w.socket, "EVAL", "for i = 1, 2e8 do end", "0")
	tb.Eventually(b, "the stall is saved", func() bool { return len(w.files(b)) > before })
}

// BenchmarkRecorder runs the flight recorder on a healthy redis-server, beside a
// plain profile of another with the same load, for each engine and all at once.
// It reports the files that were saved, the recorder's peak memory after a tenth
// of the time and at the end, and the costs as ratios to the profile's.
func BenchmarkRecorder(b *testing.B) {
	engines := []string{"perf", "ptrace"}
	tenth := *recorderLength / 10
	for b.Loop() {
		var recorders, profiles []*watched
		for _, engine := range engines {
			recorders = append(recorders, watchRedis(b, "--engine", engine, "--keep", tenth.String(), "--when", "stall=200ms"))
			profiles = append(profiles, watchRedis(b, "--engine", engine))
		}
		for _, w := range append(profiles, recorders...) {
			connection, err := net.Dial("unix", w.socket)
			tb.Check(b, err)
			go w.load(connection)
		}
		time.Sleep(tenth)
		for i, engine := range engines {
			b.ReportMetric(recorders[i].peakMiB(), engine+"-MiB-early")
		}
		time.Sleep(9 * tenth)
		for i, engine := range engines {
			r, p := recorders[i], profiles[i]
			b.ReportMetric(r.peakMiB(), engine+"-MiB-late")
			b.ReportMetric(float64(len(r.files(b))), engine+"-files")
			b.ReportMetric(cpuSeconds(b, r.server.PID)/cpuSeconds(b, p.server.PID), engine+"-x-server-cpu")
			b.ReportMetric(100*cpuSeconds(b, r.gostack.PID)/recorderLength.Seconds(), engine+"-%core")
			b.ReportMetric(100*cpuSeconds(b, p.gostack.PID)/recorderLength.Seconds(), engine+"-%core-profile")
		}
		for i, engine := range engines {
			b.Logf("%s: %d files, and %.1f MiB", engine, len(recorders[i].files(b)), recorders[i].peakMiB())
			recorders[i].stall(b)
			b.ReportMetric(100*recorders[i].end(b).Seconds()/recorderLength.Seconds(), engine+"-%paused")
			b.ReportMetric(100*profiles[i].end(b).Seconds()/recorderLength.Seconds(), engine+"-%paused-profile")
			b.Log(&recorders[i].messages)
		}
	}
	b.ReportMetric(0, "ns/op")
}
