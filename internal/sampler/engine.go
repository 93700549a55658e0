package sampler

import (
	"context"
	"errors"
	"fmt"

	"gostack/internal/sampler/perf"
	"gostack/internal/source"
	"gostack/ptrace"
	"gostack/stack"
)

// Prepare finds out whether perf events can be had, before any target is added
// or started. It fails if the options insist on them, and they cannot.
func (s *Sampler) Prepare() error {
	automatic := s.Engine == "" && s.Event == nil
	switch {
	case s.Engine == stack.Ptrace:
		return nil
	case automatic && s.session.Stop == source.StopAll:
		s.reason = "--stop all was given"
		return nil
	}
	var err error
	s.perf, err = perf.New(s.session, s.poller, perf.Options{Options: s.poller.Options, Event: s.Event, Yield: automatic})
	if err != nil {
		return s.fallBack(err)
	}
	return nil
}

// NeedsHeldCommand reports whether a command must wait for Arm. A clock loses
// little by starting a moment late, but a program's first events may be all that it has.
func (s *Sampler) NeedsHeldCommand() bool { return s.Event != nil }

// RunLoader lets a held command get as far as it must before it is added: the
// address of a function or a variable is known only once its library is loaded.
func (s *Sampler) RunLoader(command ptrace.Launched) error {
	if !s.Event.InProgram() {
		return nil
	}
	return perf.RunToEntry(command)
}

// Arm settles on an engine, once all targets have been added. Perf events count from then on.
func (s *Sampler) Arm() error {
	if s.perf == nil {
		return nil
	}
	ctx := context.Background()
	s.perf.Until = s.Until
	var err error
	if s.perf.Yield {
		err = s.perf.Obstacle(ctx)
	}
	if err == nil {
		err = s.perf.Attach(ctx)
	}
	if err != nil {
		s.perf.Close()
		s.perf = nil
		return s.fallBack(err)
	}
	if s.perf.Yield {
		s.reason = "perf events are allowed, and stop no thread"
	}
	return nil
}

// fallBack leaves the profile to ptrace, or returns why it cannot.
func (s *Sampler) fallBack(why error) error {
	var shortage perf.Shortage
	switch {
	case s.Event != nil:
		return fmt.Errorf("--event %s: %w", s.Event.Name, why)
	case errors.As(why, &shortage):
		s.poller.Note("sampling by ptrace, since " + why.Error())
	case s.Engine == stack.Perf:
		return fmt.Errorf("--engine perf: %w", why)
	}
	s.reason = why.Error()
	return nil
}

// header returns the profile's header, but for where and when it is taken.
func (s *Sampler) header() stack.Header {
	header := stack.Header{Mode: s.Mode, Rate: s.Rate, Tags: s.Tags, Engine: stack.Ptrace, EngineReason: s.reason}
	if s.perf != nil {
		header.Engine = stack.Perf
	}
	if s.Event != nil {
		header.Event = s.Event.Name
		header.Every = s.Event.Every
	}
	return header
}
