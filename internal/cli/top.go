package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/explain"
	"gostack/internal/sampler/history"
	"gostack/internal/top"
	"gostack/internal/trigger"
	"gostack/output"
	"gostack/stack"
)

var topCommand = command{
	name:      "top",
	arguments: "PID... | -- COMMAND...",
	usage:     "show the hottest functions, and each thread's own line and wait, live",
	description: "Keys: q quits, s and t sort, / filters, space pauses, and Enter opens a stack.\n" +
		"w saves the last minute and a dump to --output (default: gostack-%t.jsonl).\n" +
		"Into a pipe, it prints plain text once a second.",
	flags: []flagGroup{outputFlags, processFlags, profileFlags, recorderFlags, stackFlags, liveFlags, nameFlags},
	run:   showTop,
}

// A liveView is a flight recorder that also shows what it sees.
type liveView struct {
	*flight
	stop *interruption
	// screen is nil for plain text.
	screen *top.Screen
	// saves gets the key that saves.
	saves chan struct{}
}

func showTop(in *invocation) (int, error) {
	options, err := in.samplerOptions()
	if err != nil {
		return 0, err
	}
	options.Sample.Thread = true
	options.Clues = true
	files, err := in.topSeries()
	if err != nil {
		return 0, err
	}
	f, err := in.newFlight(options, files)
	if err != nil {
		return 0, err
	}
	defer f.session.Close()
	v := &liveView{flight: f, stop: awaitInterruption(), saves: make(chan struct{}, 1)}
	s := &sampling{Sampler: f.sampler, take: v.take, stdout: os.Stdout, stderr: os.Stderr, kept: []os.Signal{unix.SIGUSR1}}
	if isTerminal(os.Stdin) && isTerminal(os.Stdout) && os.Getenv("TERM") != "dumb" && !inBackground(os.Stdin) {
		if err := v.openScreen(); err != nil {
			return exitFailed, fmt.Errorf("cannot use the terminal: %w", err)
		}
		defer v.screen.Log.Close()
		s.stdout = v.screen.Log.In
		s.stderr = v.screen.Log.In
	}
	return in.sampleTargets(v.stop, s)
}

// topSeries does not check the default, since most runs save nothing, and may be in any directory.
func (in *invocation) topSeries() (*series, error) {
	if in.output == "" {
		extensions := map[string]string{"": "jsonl", "json": "jsonl", "text": "txt"}
		return &series{settings: in.settings, pattern: "gostack-%t." + cmp.Or(extensions[in.format], in.format), first: &destination{}}, nil
	}
	files, err := in.newSeries()
	if err == nil && files.first.stream != nil {
		return nil, misuse("--output is the file that top saves to, and cannot be a pipe or a terminal")
	}
	return files, err
}

// openScreen takes the keys for us alone: a command gets no input.
func (v *liveView) openScreen() error {
	keys, err := unix.FcntlInt(os.Stdin.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return err
	}
	defer null.Close()
	if err := unix.Dup3(int(null.Fd()), 0, 0); err != nil {
		return err
	}
	log, err := top.NewLog(os.Stderr)
	if err != nil {
		return err
	}
	if !isTerminal(os.Stderr) {
		log.Release()
	}
	v.screen = &top.Screen{
		Keys: os.NewFile(uintptr(keys), "terminal"), Out: os.Stdout, Color: os.Getenv("NO_COLOR") == "", Log: log,
		InBackground: func() bool { return inBackground(os.Stdout) },
		Save: func() {
			select {
			case v.saves <- struct{}{}:
			default:
			}
		},
	}
	return nil
}

// take is the live view's sampling.take. Pictures are shown beside the sampler,
// so that a slow terminal or reader loses some of them and no sample.
func (v *liveView) take(ctx context.Context, pids []int) error {
	present := v.print
	if v.screen != nil {
		present = v.display
	}
	pictures := make(chan *top.Picture, 1)
	shown := make(chan error, 1)
	var sampled atomic.Bool
	go func() {
		err := present(ctx, pictures)
		if !sampled.Load() {
			v.stop.end()
		}
		shown <- err
	}()
	now := v.follow(ctx, pids, pictures)
	sampled.Store(true)
	close(pictures)
	err := <-shown
	v.finish(now)
	if v.sampler.Finished() && len(pids) > 0 {
		say("no target is left")
	}
	return cmp.Or(err, v.outcome())
}

// follow samples and makes pictures, and returns for how long it did.
func (v *liveView) follow(ctx context.Context, pids []int, pictures chan *top.Picture) time.Duration {
	v.begin(pids)
	camera := top.NewCamera(v.history, v.view.own, explain.NewFilter(v.view.focus, v.view.ignore))
	verdicts := trigger.NewVerdicts()
	v.history.OnTick = func(at time.Duration, looks []history.Look) {
		v.watch.See(at, looks)
		verdicts.See(at, looks)
		camera.See(at, looks)
	}
	summary := v.sampler.Follow(ctx, v.history, func(summary stack.Summary) {
		now := elapsed(summary)
		select {
		case <-v.saves:
			v.watch.Request(stack.CauseKey, now)
		default:
		}
		v.update(now)
		if dump, _ := verdicts.Look(now, v.look); dump != nil {
			camera.Verdicts = output.DeadlockLines(dump)
		}
		offer(pictures, camera.Take(now))
	})
	if ctx.Err() == nil && !v.sampler.Finished() {
		offer(pictures, camera.TakeLast(elapsed(summary)))
	}
	return elapsed(summary)
}

// offer replaces any picture that has not been shown yet with another, unless that is nil.
func offer(pictures chan *top.Picture, picture *top.Picture) {
	if picture == nil {
		return
	}
	select {
	case <-pictures:
	default:
	}
	pictures <- picture
}

func (v *liveView) display(ctx context.Context, pictures <-chan *top.Picture) error {
	before := messages.Swap(&outlet{file: v.screen.Log.In})
	defer v.screen.Log.Release()
	defer messages.Store(before)
	return v.screen.Run(ctx, pictures)
}

// print ends early if its reader leaves.
func (v *liveView) print(_ context.Context, pictures <-chan *top.Picture) error {
	out := &outlet{file: os.Stdout, hurry: v.stop.hurry}
	for picture := range pictures {
		if err := picture.WriteText(out); err != nil {
			return streamError(os.Stdout, err)
		}
	}
	return nil
}
