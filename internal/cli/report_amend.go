package cli

import (
	"context"
	"maps"
	"slices"

	"gostack/internal/explain"
	"gostack/internal/profile"
	"gostack/stack"
)

func (r *reporter) withTags(own map[string]string) map[string]string {
	tags := map[string]string{}
	maps.Copy(tags, own)
	maps.Copy(tags, r.tags)
	return tags
}

func (r *reporter) amendDump(d *stack.Snapshot) {
	d.Tags = r.withTags(d.Tags)
	for _, p := range d.Processes {
		if r.noArgs {
			p.Args = nil
			for _, t := range p.Threads {
				t.Command = ""
			}
		}
		moduleOf := func(f *stack.Frame) *stack.Module { return profile.ModuleOf(f, p.Modules) }
		for _, t := range p.Threads {
			t.Frames = r.named(t.Frames, moduleOf)
		}
		for _, g := range p.Tasks {
			g.Frames = r.named(g.Frames, moduleOf)
		}
		for _, g := range p.Goroutines {
			g.Frames = r.named(g.Frames, moduleOf)
			if g.CreatedBy != nil {
				g.CreatedBy = &r.named([]stack.Frame{*g.CreatedBy}, moduleOf)[0]
			}
		}
		for i := range p.Leaks {
			leak := &p.Leaks[i]
			leak.Frames = r.named(leak.Frames, moduleOf)
			if leak.CreatedBy != nil {
				leak.CreatedBy = &r.named([]stack.Frame{*leak.CreatedBy}, moduleOf)[0]
			}
		}
	}
}

func (r *reporter) amendRecord(record *stack.Record) {
	switch {
	case record.Profile != nil:
		record.Profile.Tags = r.withTags(record.Profile.Tags)
		r.modules = nil
		if incident := record.Profile.Incident; incident != nil && incident.Dump != nil {
			r.amendDump(incident.Dump)
			// The filters are for the samples, so it is no error if they leave nothing of the dump.
			if chosen, err := r.narrow(incident.Dump); err == nil {
				incident.Dump = chosen
			}
		}
	case record.Process != nil && r.noArgs:
		record.Process.Args = nil
	case record.Module != nil:
		r.modules = append(r.modules, record.Module.Module)
	case record.Location != nil:
		r.amendLocation(record.Location)
	}
}

func (r *reporter) amendLocation(l *stack.Location) {
	if l.Module != 0 {
		l.Frames = r.named(l.Frames, func(*stack.Frame) *stack.Module { return &r.modules[l.Module-1] })
	}
	if r.view.own != nil {
		explain.MarkFrames(l.Frames, r.view.own)
	}
}

// named returns frames with those that have no name looked up.
func (r *reporter) named(frames []stack.Frame, moduleOf func(*stack.Frame) *stack.Module) []stack.Frame {
	if r.namer == nil || !slices.ContainsFunc(frames, func(f stack.Frame) bool { return f.Function == "" }) {
		return frames
	}
	ctx, cancel := r.withDeadline(context.Background())
	defer cancel()
	var result []stack.Frame
	for i, f := range frames {
		// An address with inlined calls has been looked up in its DWARF already.
		if f.Function == "" && !f.Inlined && (i == 0 || !frames[i-1].Inlined) {
			if m := moduleOf(&f); m != nil {
				result = append(result, r.namer.Name(ctx, f, m)...)
				continue
			}
		}
		result = append(result, f)
	}
	return result
}
