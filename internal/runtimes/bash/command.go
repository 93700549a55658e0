package bash

import (
	"io"
	"iter"
	"path"
	"strings"
)

const (
	// maxCommand bounds what is read of a command, and maxScript of a script.
	maxCommand = 4096
	maxScript  = 4 << 20
	// maxEnvironment bounds the search of the environment for the first directory.
	maxEnvironment = 4096
	// substitutionDrift is how many lines bash's count may be off inside $(...).
	substitutionDrift = 20
)

// commands has bash's texts of what it runs. They are from before expansion,
// but eval, trap and source can turn any value into a command, and bash keeps no
// record of that. So a text is shown only as far as the script has it too.
type commands struct {
	latest, latestOutsideTraps string
	// job has the parts of the pipeline that runs in the foreground.
	job []string
	// input is bash's name for the innermost source of commands.
	input string
	// verbatim is set if bash takes its commands straight from the script, with no aliases.
	verbatim bool
}

func (sh *shell) readCommands(s *state) commands {
	mem := sh.memory()
	g := &sh.globals
	var job []string
	for _, command := range s.job {
		job = append(job, mem.text(command, maxCommand))
	}
	found := commands{
		latest:             mem.text(mem.pointer(g.printed), maxCommand),
		latestOutsideTraps: mem.text(mem.pointer(g.printedOutsideTraps), maxCommand),
		job:                job,
		input:              mem.text(mem.pointer(g.input+mem.word), maxName),
		verbatim:           mem.pointer(g.inputs) == 0 && mem.integer(g.aliases) == 0,
	}
	if mem.failed {
		return commands{}
	}
	return found
}

// command returns the script's own text of the command that runs, or "".
func (r *reading) command() string {
	if r.outline.inString && r.commands.input == "eval" {
		return "eval" + ellipsis
	}
	printed := r.printed()
	if printed == "" {
		return ""
	}

	readable := false
	for script := range r.scripts(r.calls[0].File) {
		readable = true
		if own := script.own(printed, r.mayHoldCommand); own != "" {
			return tidy(own)
		}
	}
	// Any function may have been made by eval, but the top level cannot have been.
	if !readable && r.commands.verbatim && len(r.calls) == 1 && !r.state.cut && r.textIsCurrent() {
		return tidy(printed)
	}
	return ""
}

// textIsCurrent reports whether bash's text is certain to be that of the command
// that runs. Between two commands, and while it prepares a compound one, bash
// keeps the text of the one before, which eval may have made from a value.
func (r *reading) textIsCurrent() bool {
	if r.waiting() && len(r.commands.job) > 0 {
		return true
	}
	return r.blocked && !r.outline.redirecting && !r.outline.expandingList
}

// mayHoldCommand reports whether a line of the script may be that of the command.
func (r *reading) mayHoldCommand(number int, text string) bool {
	at := r.calls[0].Line
	inTrap := r.state.trap != 0
	switch {
	case inTrap && r.outline.inString:
		return strings.Contains(text, "trap")
	case inTrap && r.waiting(), r.atSubshellWithoutLine():
		// From 5.2 on, the line of a child in a trap on ERR is that of the command that failed.
		return true
	case strings.HasSuffix(r.commands.input, " substitution"):
		return number >= at-substitutionDrift && number <= at+substitutionDrift
	}
	return number == at
}

// printed returns bash's text of the command that runs, or "" if it has only an earlier one.
func (r *reading) printed() string {
	text := r.commands.latestOutsideTraps
	switch {
	case r.state.trap != 0:
		text = r.commands.latest
	case r.waiting() && len(r.commands.job) > 0:
		return strings.Join(r.commands.job, " | ")
	}
	o := &r.outline
	// Bash makes no text for the redirections of a compound command, or for the list of a for.
	stale := o.redirecting && !strings.ContainsAny(text, "<>") || o.expandingList && !strings.Contains(text, "=(")
	// It also uses the latest text's buffer to export a function.
	if !o.executing || stale || strings.HasPrefix(text, "() ") {
		return ""
	}
	return text
}

// scripts yields the texts that a frame's file may stand for.
func (r *reading) scripts(file string) iter.Seq[script] {
	return func(yield func(script) bool) {
		if r.state.script != 0 {
			text := r.shell.memory().text(r.state.script, maxScript)
			if !yield(script{text: text, firstLine: r.shell.layout.firstLine}) {
				return
			}
		}
		paths := []string{file}
		if !path.IsAbs(file) {
			paths = nil
			for _, dir := range r.shell.directories() {
				paths = append(paths, path.Join(dir, file))
			}
		}
		for _, name := range paths {
			text, err := r.shell.readFile(name)
			if err == nil && !yield(script{text: text, firstLine: 1}) {
				return
			}
		}
	}
}

func (sh *shell) readFile(name string) (string, error) {
	file, err := sh.process.Image().Root().Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", err
	}
	// The files of /proc have no size, and a read of some of them blocks or takes data away.
	text, err := io.ReadAll(io.LimitReader(file, min(info.Size(), maxScript)))
	return string(text), err
}

// directories returns those that a relative path may have been opened from:
// the present one, the one before, and the one that bash was started in.
func (sh *shell) directories() []string {
	mem := sh.memory()
	var dirs []string
	for _, name := range []string{"PWD", "OLDPWD"} {
		if found := sh.global(mem, name); found.value != 0 {
			dirs = append(dirs, mem.text(found.value, maxName))
		}
	}
	const prefix = "PWD="
	environment := mem.pointer(sh.globals.environment)
	for i := range uint64(maxEnvironment) {
		entry := mem.pointer(environment + i*mem.word)
		if entry == 0 {
			break
		}
		if mem.text(entry, len(prefix)) == prefix {
			return append(dirs, mem.text(entry+uint64(len(prefix)), maxName))
		}
	}
	return dirs
}
