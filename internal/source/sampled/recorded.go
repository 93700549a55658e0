package sampled

import "gostack/internal/source"

// BuildID implements source.Logged.
func (p *Process) BuildID(m *source.Mapping) string { return p.Layout.buildIDs[m.Inode] }
