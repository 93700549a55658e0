package generate

import (
	"cmp"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A roff is a manual page in the making.
type roff struct{ strings.Builder }

// escapeRoff keeps text from being read as markup, and its dashes and quotes
// from being typeset as ones that a shell would not take.
func escapeRoff(text string) string {
	return strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, `"`, `\(dq`, "~", `\(ti`, "^", `\(ha`).Replace(text)
}

func roffBold(text string) string   { return `\fB` + escapeRoff(text) + `\fR` }
func roffItalic(text string) string { return `\fI` + escapeRoff(text) + `\fR` }

func (r *roff) lines(lines ...string) {
	for _, line := range lines {
		r.WriteString(line + "\n")
	}
}

func (r *roff) paragraph(text string) {
	r.lines(".PP", `\&`+escapeRoff(strings.ReplaceAll(text, "\n", " ")))
}

// section writes a list of terms and their meanings, given in turn.
func (r *roff) section(title string, pairs ...string) {
	r.lines(".SH " + title)
	for pair := range slices.Chunk(pairs, 2) {
		r.lines(".TP", roffBold(pair[0]), escapeRoff(pair[1]))
	}
}

func (c Command) synopsis() string {
	return strings.TrimSpace(roffBold(strings.TrimSpace("gostack "+c.Name)) + " [" + roffItalic("flags") + "] " + escapeRoff(c.Arguments))
}

func sentence(text string) string { return strings.ToUpper(text[:1]) + text[1:] + "." }

func (p Program) manPage() string {
	var r roff
	all := p.Commands
	// Names of flags must not be split, and long ones leave gaps in justified lines.
	r.lines(`.TH GOSTACK 1 "`+pageDate()+`" "`+escapeRoff(strings.TrimSpace("gostack "+p.Release))+`" "User Commands"`, ".nh", ".ad l")
	r.lines(".SH NAME", `gostack \- `+escapeRoff(all[0].Usage), ".SH SYNOPSIS", ".nf")
	for _, c := range all {
		r.lines(c.synopsis())
	}
	r.lines(".fi", ".SH DESCRIPTION")
	r.paragraph("gostack prints the stacks of any Linux process. It needs no agent, no restart and no debug build.")
	r.paragraph(all[0].Description)
	r.paragraph("Started through a link named pstack or gstack, it takes a process id and prints only threads and frames, as those do.")
	r.lines(".SH COMMANDS")
	for _, c := range all[1:] {
		r.lines(".TP", c.synopsis(), escapeRoff(strings.TrimSpace(sentence(c.Usage)+" "+strings.ReplaceAll(c.Description, "\n", " "))))
	}
	r.options(p)
	r.closing()
	return r.String()
}

// pageDate returns the day of a reproducible build, or else today.
func pageDate() string {
	day := time.Now()
	if seconds, err := strconv.ParseInt(os.Getenv("SOURCE_DATE_EPOCH"), 10, 64); err == nil {
		day = time.Unix(seconds, 0)
	}
	return day.UTC().Format(time.DateOnly)
}

func (r *roff) options(p Program) {
	r.lines(".SH OPTIONS")
	r.flag(helpFlag)
	r.flag(versionFlag)
	var groups []string
	for _, f := range p.Flags {
		if !slices.Contains(groups, f.Group) {
			groups = append(groups, f.Group)
		}
	}
	for _, group := range groups {
		var takers []string
		for _, c := range p.Commands {
			if slices.Contains(c.Groups, group) {
				takers = append(takers, cmp.Or(c.Name, "a dump"))
			}
		}
		if len(takers) == 0 {
			continue
		}
		r.lines(".SS " + escapeRoff(group))
		r.paragraph("For: " + strings.Join(takers, ", ") + ".")
		for _, f := range p.Flags {
			if f.Group == group {
				r.flag(f)
			}
		}
	}
}

func (r *roff) flag(f Flag) {
	var spellings []string
	for _, spelling := range slices.Backward(f.spellings()) {
		spellings = append(spellings, roffBold(spelling))
	}
	term := strings.Join(spellings, ", ")
	usage := escapeRoff(f.Usage)
	if value := f.placeholder(); value != "" {
		term += " " + roffItalic(value)
		usage = strings.Replace(usage, "`"+escapeRoff(value)+"`", roffItalic(value), 1)
	}
	r.lines(".TP", term, usage)
}

func (r *roff) closing() {
	r.section("EXIT STATUS",
		"0", "Everything was dumped. A stack that ends early is still a dump.",
		"1", "Some target could not be dumped.",
		"2", "Bad usage.")
	r.paragraph("gostack run returns the command's own code (128+N after signal N), 124 after a timeout, " +
		"125 for a failure of its own, and 126 or 127 if the command cannot start. " +
		"If the command dies of SIGINT, so does gostack.")
	r.section("ENVIRONMENT",
		"DEBUGINFOD_URLS", "The servers that --debuginfod asks. Without that flag, the network is never used.",
		"DEBUGINFOD_CACHE_PATH", "Where downloads are kept (default: ~/.cache/debuginfod_client).",
		"DEBUGINFOD_TIMEOUT, DEBUGINFOD_MAXSIZE", "The seconds that a download may stall, and the bytes that it may have. 0 means no limit.",
		"DEBUGINFOD_MAXTIME", "The seconds that a download may take.",
		"DEBUGINFOD_HEADERS_FILE", "A file of HTTP headers to send, one a line.",
		"NO_COLOR", "Turns off colour, which is used only on a terminal.",
		"TMPDIR", "Where a compressed core is unpacked (default: /var/tmp).")
	r.section("EXAMPLES",
		"gostack demo", "See a dump of a program that hangs.",
		"gostack --group --name mariadbd", "Show each distinct stack of a server once.",
		"gostack run --timeout 10m -- make test", "Run a job, and dump all its processes if it takes too long.",
		"gostack top --name nginx", "Watch where a server's threads are, live.",
		"gostack profile --when stall=200ms -o 'stall-%t.jsonl' 4242", "Save the minute before each stall.",
		"gostack core core.zst", "Show why a process died.")
	r.lines(".SH SEE ALSO", ".BR core (5),", ".BR eu\\-stack (1),", ".BR gcore (1),", ".BR gdb (1),", ".BR ptrace (2)")
	r.paragraph("The packages put the full manual in /usr/share/doc/gostack.")
}
