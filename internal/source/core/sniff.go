package core

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"unicode/utf8"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
)

// sniffSize is how much of a file's start tells what it is.
const sniffSize = 512

// coreArch returns the architecture of a core, or says what the file is instead.
func coreArch(head []byte) (*arch.Arch, error) {
	if !bytes.HasPrefix(head, []byte(elf.ELFMAG)) {
		return nil, errors.New(describeForeign(head))
	}
	if len(head) < 20 {
		return nil, errHeadersCut
	}
	var order binary.ByteOrder = binary.LittleEndian
	endian, word := "", 4*int(head[elf.EI_CLASS])
	if elf.Data(head[elf.EI_DATA]) == elf.ELFDATA2MSB {
		order, endian = binary.BigEndian, "big-endian "
	}
	const usage = "; the core comes first: gostack core CORE [EXECUTABLE]"
	switch kind := elf.Type(order.Uint16(head[16:])); kind {
	case elf.ET_CORE:
	case elf.ET_EXEC:
		return nil, errors.New("it is an executable, not a core file" + usage)
	case elf.ET_DYN:
		return nil, errors.New("it is an executable or a shared library, not a core file" + usage)
	case elf.ET_REL:
		return nil, errors.New("it is an object file, not a core file")
	default:
		return nil, fmt.Errorf("it is an ELF file of type %#x, not a core file", uint16(kind))
	}
	if abi := elf.OSABI(head[elf.EI_OSABI]); abi != elf.ELFOSABI_NONE && abi != elf.ELFOSABI_LINUX && abi != elf.ELFOSABI_ARM {
		return nil, fmt.Errorf("it is a core of another system than Linux (%v)", abi)
	}
	machine := elf.Machine(order.Uint16(head[18:]))
	if a := arch.ForELF(machine, word); a != nil && endian == "" {
		return a, nil
	}
	return nil, fmt.Errorf("it is a core of a %d-bit %s%v process, and gostack reads x86-64, i386, arm64 and arm32", 8*word, endian, machine)
}

// lookalikes are files that people take for cores.
var lookalikes = []struct {
	at            uint64
	magic, remark string
}{
	{0, "ProblemType: ", "it is an Apport crash report, not a core file; apport-unpack extracts its CoreDump"},
	{0, "MDMP", "it is a minidump, not a core file"},
	{0, "KDUMP   ", kernelDump},
	{0, "makedumpfile", kernelDump},
	{0, "\xcf\xfa\xed\xfe", "it is a Mach-O file, not a Linux core file"},
	{0, "JAVA PROFILE", "it is a Java heap dump, not a core file"},
	{0, "BZh", "it is compressed with bzip2, and gostack unpacks zstd, lz4, xz and gzip; unpack it first"},
	{0, "PK\x03\x04", "it is a zip archive, not a core file; extract the core first"},
	{257, "ustar", "it is a tar archive, not a core file; extract the core first"},
	{0, "#!", "it is a script, not a core file"},
	{0, "{", `it is JSON, not a core file; "gostack report" reads a saved dump`},
}

const kernelDump = "it is a dump of a kernel, not the core of a process; read it with crash or drgn"

func describeForeign(head []byte) string {
	if len(head) == 0 {
		return `it is empty; a process leaves a core only if "ulimit -c" allows one`
	}
	for _, kind := range lookalikes {
		if bytes.HasPrefix(decode.From(head, kind.at), []byte(kind.magic)) {
			return kind.remark
		}
	}
	if packer := packerOf(head); packer != nil {
		return "it is compressed a second time, with " + packer.name + "; unpack it first"
	}
	if isText(head) {
		return "it is text, not a core file"
	}
	return fmt.Sprintf("it is not a core file: it has no ELF header, but starts with % x", head[:min(len(head), 8)])
}

// isText allows for a last character that is cut in two.
func isText(head []byte) bool {
	odd := bytes.IndexFunc(head, func(r rune) bool { return r < '\t' || r == utf8.RuneError })
	return odd < 0 || len(head) == sniffSize && odd > sniffSize-utf8.UTFMax
}

// describeSpecial says what a file that is not a regular one is.
func describeSpecial(mode fs.FileMode) error {
	switch {
	case mode.IsDir():
		return errors.New("it is a directory, not a core file")
	case mode&fs.ModeNamedPipe != 0:
		return errors.New(`it is a pipe; to read a core from standard input, use "gostack core -"`)
	case mode&fs.ModeSocket != 0:
		return errors.New("it is a socket, not a core file")
	case mode&fs.ModeDevice != 0:
		return errors.New("it is a device, not a core file")
	}
	return errors.New("it is a file of the kernel's, not a core file")
}
