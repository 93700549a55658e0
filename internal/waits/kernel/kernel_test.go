package kernel

import (
	"context"
	"math"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gostack/internal/procfs"
	"gostack/internal/waits"
	"gostack/stack"
)

const (
	sampleInfo = "pos:\t0\nflags:\t02\nmnt_id:\t29\nino:\t1234\n" +
		"lock:\t1: FLOCK  ADVISORY  WRITE 4242 08:01:1234 0 EOF\n" +
		"lock:\t2: OFDLCK ADVISORY  READ -1 08:01:1234 10 19\n" +
		"lock:\t3: LEASE  ACTIVE    READ 4242 08:01:1234 0 EOF\n"
	sampleTCP = "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode\n" +
		"   0: 0100007F:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000     0        0 501 1\n" +
		"   1: 0000000000000000FFFF00000500000A:A10E 00000000000000000000000001000000:1538 01 0:0 0:0 0 0 0 502 1\n"
	sampleUnix   = "Num       RefCount Protocol Flags    Type St Inode Path\n0000000000000000: 00000002 00000000 00010000 0001 01 601 /run/my socket\n"
	sampleMounts = "22 1 0:21 / /proc rw - proc proc rw\n" +
		"30 1 0:26 /job /sys/fs/cgroup/unified rw shared:4 - cgroup2 cgroup2 rw\n" +
		"31 1 0:27 / /sys/fs/cgroup/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
	sampleMaps = "1000-2000 rw-p 00000000 08:01 5 /bin/a\n2000-3000 rw-s 00000000 00:01 6 /dev/zero (deleted)\n"
)

func wantEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func TestParsers(t *testing.T) {
	wantEqual(t, parseLink("pipe:[7]"), waits.File{Kind: waits.PipeFile, Inode: 7})
	wantEqual(t, parseLink("/tmp/pipe:[7]"), waits.File{Kind: waits.NamedFile, Name: "/tmp/pipe:[7]"})
	wantEqual(t, parseLink("anon_inode:[eventfd]"), waits.File{Kind: waits.OtherFile, Name: "eventfd"})
	wantEqual(t, parseInfo(sampleInfo), waits.Info{Mount: 29, Inode: 1234, Locks: []waits.FileLock{
		{Kind: waits.Flock, Exclusive: true, Last: math.MaxInt64}, {Kind: waits.OFDLock, First: 10, Last: 19},
	}})
	wantEqual(t, parseSockets("tcp6", sampleTCP), map[uint64]stack.Resource{
		501: {Kind: stack.WaitSocket, Protocol: "TCP", Inode: 501, Local: "127.0.0.1:8080", Listening: true},
		502: {Kind: stack.WaitSocket, Protocol: "TCP", Inode: 502, Local: "10.0.0.5:41230", Remote: "[::1]:5432"},
	})
	wantEqual(t, parseSockets("unix", sampleUnix), map[uint64]stack.Resource{601: {Kind: stack.WaitSocket, Protocol: "Unix", Inode: 601, Path: "/run/my socket", Listening: true}})
	wantEqual(t, parseStatus("NSpid:\t42\t1\nThreads:\t3\nSigCgt:\t8000000000000002\n"), waits.Status{Threads: 3, IDs: []int{42, 1}, Caught: 1<<63 | 2})
	if shared := sharedMappings([]byte(sampleMaps)); len(shared) != 1 || shared[0].Inode != 6 {
		t.Errorf("got %+v", shared)
	}
}

func TestCgroupsOfBothVersions(t *testing.T) {
	wantEqual(t, cgroups("3:memory:/m\n2:cpu,cpuacct:/a\n0::/job/step\n", "cpu", parseMounts(sampleMounts)), []cgroup{
		{"/sys/fs/cgroup/cpu/a", "/a"}, {"/sys/fs/cgroup/cpu", "/"},
		{"/sys/fs/cgroup/unified/step", "/job/step"}, {"/sys/fs/cgroup/unified", "/job"},
	})
}

func TestHidepidIsNoticed(t *testing.T) {
	for option, want := range map[string]bool{"gid=2": false, "hidepid=noaccess": false, "hidepid=2": true, "hidepid=invisible": true, "hidepid=ptraceable": true} {
		if unlisting(parseMounts(sampleMounts+"40 22 0:50 / /proc rw - proc proc rw,"+option+"\n")) != want {
			t.Errorf("%s: want %v", option, want)
		}
	}
}

func TestProfileFollowsItsOwnPipesWithoutASearchOfTheHost(t *testing.T) {
	pid := os.Getpid()
	k := ForProfile(context.Background())
	index := k.openFiles()
	index.next = time.Now().Add(time.Hour)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	reader := waits.Descriptor{PID: pid, TID: pid, FD: int(r.Fd())}
	openers := k.Openers(pid, k.File(reader))
	if len(openers) != 2 || !slices.Contains(openers, waits.Opener{Descriptor: reader, Reads: true}) || k.files != index {
		t.Fatalf("got %+v", openers)
	}
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{sampleInfo, sampleTCP, sampleUnix, sampleMounts, sampleMaps, "pipe:[7]", "0::/job/step"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parseLink(text)
		parseStatus(procfs.Fields(text))
		sharedMappings([]byte(text))
		unlisting(parseMounts(text))
		cgroups(text, "cpu", parseMounts(sampleMounts+text))
		parseUnixState([]byte(text))
		parseEpoll(text)
		lines := strings.Count(text, "\n") + 1
		if len(parseInfo(text).Locks) > lines || len(parseSockets("tcp", text)) > lines || len(parseSockets("unix", text)) > lines {
			t.Fatal("more entries than lines")
		}
	})
}
