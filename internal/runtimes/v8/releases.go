package v8

// A release has what one line of Node does not say about its V8. Node keeps
// V8's major and minor version for the life of a line, and ships no header
// that has these. The tests compare each tier with V8's own stack traces.
type release struct {
	node         int
	major, minor int32

	// bytecodePositions is where a BytecodeArray has its table of source positions.
	bytecodePositions uint64
	// codeData is where a Code has its data for deoptimisation, or its bytecode
	// if Sparkplug made it. Its table of positions is in the next word.
	codeData uint64
	// regexpKind is the kind of a regular expression's code.
	regexpKind uint64
	// initializerKinds is how many kinds of function set the fields of an instance.
	initializerKinds uint64
	// earlyPosition is set if a ScopeInfo has its place in the source before its
	// variables, and flags that are no Smi.
	earlyPosition bool
	// flaggedOffsets is set if a table of positions has two flags below each
	// offset. Before, it had one in the sign.
	flaggedOffsets bool
	// safepointCount is where a table of Maglev's safepoints has its length.
	safepointCount uint64
	opcodes        opcodes
}

// opcodes describes the translations, as src/deoptimizer/translation-opcode.h lists them.
type opcodes struct {
	// operands has a digit for each opcode: how many operands follow it.
	// The last opcode repeats some of an earlier translation.
	operands string
	// firstFrame is the first of four that begin a JavaScript frame: two for
	// bytecode, and two for builtins. begin is the first of two that begin a translation.
	firstFrame, begin byte
}

var releases = [...]release{
	{
		node: 20, major: 11, minor: 3, bytecodePositions: 32, codeData: 16, regexpKind: 3, initializerKinds: 1,
		opcodes: opcodes{operands: "103311313111112111111115333401111121", firstFrame: 23, begin: 2},
	},
	{
		node: 22, major: 12, minor: 4, bytecodePositions: 24, codeData: 8, regexpKind: 3, initializerKinds: 1,
		opcodes: opcodes{operands: "5333213432103311111111111111111101111121", begin: 12},
	},
	{
		node: 24, major: 13, minor: 6, bytecodePositions: 24, codeData: 8, regexpKind: 3, initializerKinds: 1,
		earlyPosition: true, safepointCount: 4,
		opcodes: opcodes{operands: "643321343331003311101111111111111111101111121", begin: 14},
	},
	{
		node: 26, major: 14, minor: 6, bytecodePositions: 24, codeData: 8, regexpKind: 4, initializerKinds: 2,
		earlyPosition: true, flaggedOffsets: true, safepointCount: 4,
		opcodes: opcodes{operands: "643321343331003311101111111111111111101111121", begin: 14},
	},
}

func releaseOf(major, minor int32) *release {
	for i := range releases {
		if r := &releases[i]; r.major == major && r.minor == minor {
			return r
		}
	}
	return nil
}
