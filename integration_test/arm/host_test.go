//go:build armguest && amd64

package arm_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	tb "gostack/internal/testbed"
	"gostack/stack"
)

const guestKernel = "/usr/lib/debian-installer/images/12/arm64/text/debian-installer/arm64/linux"

// stageGuest builds the guest's file system, and returns its directory.
func stageGuest(t *testing.T) string {
	t.Helper()
	for command := range chainBuilds {
		crossCompile(t, "chain.c", command)
	}
	for _, goarch := range armArchitectures {
		programsFor(t, goarch)
		armWaitPrograms(t, goarch)
	}
	armCallbacks(t)
	armSwitchPrograms(t)
	root := t.TempDir()
	tests := exec.Command("go", "test", "-c", "-vet=off", "-tags=armguest,urfave_cli_no_docs", "-ldflags=-s -w", "-o", root+"/tests")
	tests.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0")
	tb.Finish(t, tests).OK(t)
	tb.Check(t, os.WriteFile(root+"/pattern", []byte(cmp.Or(os.Getenv("GOSTACK_GUEST_RUN"), "^TestGuest")), 0o644))
	tb.Output(t, "sh", "-ec", `cd "$0"; chmod 755 .; mkdir -p src/integration_test lib/arm-linux-gnueabihf
cp "$1" init; cp -r "$2" prebuilt; cp -r "$3" src/integration_test; touch src/Justfile
cp -L /usr/aarch64-linux-gnu/lib/ld-linux-aarch64.so.1 /usr/aarch64-linux-gnu/lib/libc.so.6 /usr/arm-linux-gnueabihf/lib/ld-linux-armhf.so.3 lib
cp -L /usr/arm-linux-gnueabihf/lib/libc.so.6 /usr/arm-linux-gnueabihf/lib/libgcc_s.so.1 lib/arm-linux-gnueabihf`,
		root, tb.GoBuild{Env: []string{"GOARCH=arm64"}}.Build(t, "guestinit"), tb.Dir, tb.Fixture(""))
	return root
}

// boot runs the guest, and returns the cores that it sent out.
func boot(t *testing.T, root string) map[string][]byte {
	t.Helper()
	initrd := filepath.Join(t.TempDir(), "initrd.cpio")
	tb.Output(t, "sh", "-ec", `cd "$0"; find . | "$1" --quiet -o -H newc >"$2"`, root, tb.Tool(t, "cpio"), initrd)
	ctx, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
	defer cancel()
	qemu := exec.CommandContext(ctx, tb.Tool(t, "qemu-system-aarch64"), "-M", "virt", "-cpu", "max,pauth-impdef=on", "-smp", "1", "-m", "1024",
		"-nic", "none", "-nographic", "-no-reboot", "-kernel", guestKernel, "-initrd", initrd, "-append", "console=ttyAMA0 quiet panic=-1")
	console, err := qemu.StdoutPipe()
	tb.Check(t, err)
	qemu.Stderr = os.Stderr
	tb.Check(t, qemu.Start())
	cores, passed := map[string][]byte{}, false
	for lines := bufio.NewScanner(console); lines.Scan(); {
		line := strings.TrimRight(lines.Text(), "\r")
		if data, isCore := strings.CutPrefix(line, coreMark); isCore {
			goarch, encoded, _ := strings.Cut(data, " ")
			cores[goarch], _ = base64.StdEncoding.AppendDecode(cores[goarch], []byte(encoded))
		} else if !strings.HasPrefix(line, "=== ") {
			fmt.Println("guest:", line)
		}
		// qemu exits with 0 even after a kernel panic.
		passed = passed || line == "guest result: <nil>"
	}
	if err := qemu.Wait(); err != nil || !passed {
		t.Errorf("the guest failed or did not finish (qemu: %v)", err)
	}
	return cores
}

func TestOnARM(t *testing.T) {
	if _, err := os.Stat(guestKernel); err != nil {
		tb.Missing(t, "debian-installer-12-netboot-arm64")
	}
	root := stageGuest(t)
	cores := boot(t, root)
	for _, goarch := range armArchitectures {
		t.Run("core from "+goarch, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "core.gz")
			tb.Check(t, os.WriteFile(path, cores[goarch], 0o600))
			s := tb.Snapshot(t, "core", "--sysroot", root, path)
			tb.WantMutexCycle(t, withThreadNames(s), "left", "right")
			p := s.Processes[0]
			tb.WantWhole(t, p.Threads[0], "pause", "main")
			if p.Arch != goarch || p.Signal.Name != "SIGABRT" {
				t.Fatalf("got %s, %+v", p.Arch, p.Signal)
			}
			tb.WantWhole(t, tb.Thread(t, p, "one"), "pthread_mutex_lock", "left_first")
		})
	}
}

// withThreadNames names the two threads of stuck.c, since a core has no thread names.
func withThreadNames(s *stack.Snapshot) *stack.Snapshot {
	for _, thread := range s.Processes[0].Threads {
		for function, name := range map[string]string{"left_first": "one", "right_first": "two"} {
			if tb.HasChain(thread.Frames, function) {
				thread.Name = name
			}
		}
	}
	return s
}
