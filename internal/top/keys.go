package top

import (
	"io"
	"strings"
	"unicode/utf8"
)

// A key is one character, or the sequence that a terminal sends for a special key.
type key string

const (
	keyInterrupt key = "\x03"
	keySuspend   key = "\x1a"
	keyQuit      key = "\x1c"
	keyEnter     key = "\r"
	keyEscape    key = "\x1b"
	keyBackspace key = "\x7f"
	keyUp        key = "\x1b[A"
	keyDown      key = "\x1b[B"
	keyHome      key = "\x1b[H"
	keyEnd       key = "\x1b[F"
	keyPageUp    key = "\x1b[5~"
	keyPageDown  key = "\x1b[6~"
)

// readKeys sends keys until the terminal has gone, and then closes the channel.
func readKeys(terminal io.Reader, keys chan<- key) {
	defer close(keys)
	buffer := make([]byte, 1024)
	for {
		n, err := terminal.Read(buffer)
		if err != nil {
			return
		}
		for text := string(buffer[:n]); text != ""; {
			length := keyLength(text)
			keys <- usualSpelling(key(text[:length]))
			text = text[length:]
		}
	}
}

// keyLength returns that of the first key. A terminal sends a sequence in one
// piece, which is all that tells its start from Esc.
func keyLength(text string) int {
	if strings.HasPrefix(text, "\x1b[") || strings.HasPrefix(text, "\x1bO") {
		if last := strings.IndexFunc(text[2:], func(r rune) bool { return r >= '@' && r <= '~' }); last >= 0 {
			return 2 + last + 1
		}
		return len(text)
	}
	_, size := utf8.DecodeRuneInString(text)
	return size
}

func usualSpelling(k key) key {
	switch k {
	case "\n":
		return keyEnter
	case "\b":
		return keyBackspace
	case "\x1b[1~", "\x1b[7~":
		return keyHome
	case "\x1b[4~", "\x1b[8~":
		return keyEnd
	}
	return key(strings.Replace(string(k), "\x1bO", "\x1b[", 1))
}
