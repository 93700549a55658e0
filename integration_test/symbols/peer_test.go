package symbols_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gostack/internal/format/debuginfo"
	"gostack/internal/format/elffile"
	tb "gostack/internal/testbed"
)

// peerPositions returns, for each address, llvm-symbolizer's positions, innermost first.
func peerPositions(t *testing.T, program string, addresses []uint64) [][]string {
	t.Helper()
	var input strings.Builder
	for _, addr := range addresses {
		fmt.Fprintf(&input, "%#x\n", addr)
	}
	peer := exec.Command(tb.Tool(t, "llvm-symbolizer"), "--output-style=JSON", "-e", program)
	peer.Stdin = strings.NewReader(input.String())
	answers := json.NewDecoder(strings.NewReader(tb.Finish(t, peer).OK(t)))
	all := make([][]string, len(addresses))
	for i := range all {
		var answer struct {
			Symbol []struct {
				FileName string
				Line     int
			}
		}
		tb.Check(t, answers.Decode(&answer))
		for _, call := range answer.Symbol {
			all[i] = appendPosition(all[i], call.FileName, call.Line)
		}
	}
	return all
}

// appendPosition drops a repeat, since llvm-symbolizer shows a destructor that
// gcc built from another of its variants twice.
func appendPosition(positions []string, file string, line int) []string {
	if line == 0 {
		return positions
	}
	return slices.Compact(append(positions, fmt.Sprintf("%s:%d", filepath.Base(file), line)))
}

func TestEveryAddressHasThePositionsThatLLVMGivesIt(t *testing.T) {
	// gcc must not split functions here, since llvm-symbolizer shows those twice.
	for _, build := range builds([]string{"g++ -fno-partial-inlining", "clang++"}, []string{"-gdwarf-4", "-gdwarf-5"}) {
		t.Run(build, func(t *testing.T) {
			t.Parallel()
			words := strings.Fields(build)
			program := tb.Compile(t, words[0], "bank.cc", append(words[1:], "-O2")...)
			contents, err := os.ReadFile(program)
			tb.Check(t, err)
			file, err := elffile.Parse(contents)
			tb.Check(t, err)
			text := file.Section(".text")
			addresses := make([]uint64, text.Size)
			for i := range addresses {
				addresses[i] = text.Addr + uint64(i)
			}

			data := debuginfo.New(file, debuginfo.Companions{})
			inlined := 0
			for i, want := range peerPositions(t, program, addresses) {
				calls, err := data.Calls(addresses[i])
				tb.Check(t, err)
				var got []string
				for _, call := range calls {
					got = appendPosition(got, call.File, call.Line)
				}
				if !slices.Equal(got, want) {
					t.Fatalf("%#x is at %q, want %q", addresses[i], got, want)
				}
				if len(got) > 1 {
					inlined++
				}
			}
			if inlined == 0 {
				t.Fatal("no address is in an inlined call")
			}
		})
	}
}
