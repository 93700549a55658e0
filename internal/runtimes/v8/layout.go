package v8

import (
	"errors"
	"fmt"

	"gostack/internal/arch"
	"gostack/internal/format/decode"
	"gostack/internal/module"
	"gostack/internal/runtimes"
)

// Offsets that are the same in every release that can be read, and that V8
// either does not export or is checked to agree with.
const (
	word = 8

	mapInstanceType = 12
	arrayLength     = 8
	arrayData       = 16

	stringLength = 12
	// stringData has the characters, or the string that another is made from.
	stringData = 16
	// stringSecond is the rest of a concatenation, the start of a slice, or the characters of an external string.
	stringSecond = 24

	scriptSource     = 8
	scriptName       = 16
	scriptLineOffset = 24
	scriptID         = 64
	scriptSourceURL  = 112

	sharedData       = 8
	debugInfoScript  = 24
	wrapped          = 8 // what a wrapper, an InterpreterData or an InstructionStream stands for
	scopeFlags       = 8
	scopeLocalCount  = 24
	codeInstructions = 40
	regexpData       = 24
	regexpSource     = 32

	// These lie below the frame pointer.
	frameContext  = 8 // or the frame's type
	frameFunction = 16
	frameBytecode = 32
	frameOffset   = 40
	// These lie above it. exitFunction is in a frame that calls a builtin written in C++.
	frameReceiver = 16
	exitFunction  = 24
)

// A layout says where one build of V8 keeps things.
type layout struct {
	*release
	types types

	functionShared                        uint64
	sharedName, sharedScript, sharedFlags uint64
	scopeVariables, descriptorsHeader     uint64
	bytecodeData                          uint64
	streamHeader, codeFlags, codeSize     uint64
	// Indexes into the data for deoptimisation.
	deoptLiterals, deoptID, deoptShared, deoptInlinings uint64

	// baselineKind is the kind of Sparkplug's code. Maglev's and TurboFan's follow it.
	baselineKind             uint64
	regexpFrame, builtinExit uint64
}

// types has the instance types that are told apart. One that a release lacks is 0, which is a string's.
type types struct {
	firstNonString                              uint64
	firstFunction, lastFunction                 uint64
	shared, sharedWrapper, scope, script, debug uint64
	bytecode, interpreterData                   uint64
	code, codeWrapper, stream                   uint64
	bytes, trustedBytes, regexp                 uint64
}

// constants reads the v8dbg_ variables of a module, and remembers the first that is amiss.
type constants struct {
	module *module.Module
	read   func(p []byte, addr uint64) int
	err    error
}

func (c *constants) variable(symbol string) (int32, bool) {
	var value [4]byte
	addr, found := c.module.Address(symbol)
	found = found && c.read(value[:], addr) == len(value)
	return int32(decode.Uint(value[:], 0, len(value))), found
}

// optional returns the first of some constants that exists, or else a default.
func (c *constants) optional(otherwise uint64, names ...string) uint64 {
	const largest = 4096
	for _, name := range names {
		value, found := c.variable("v8dbg_" + name)
		if !found {
			continue
		}
		if value < 0 || value > largest {
			c.fail(fmt.Errorf("its v8dbg_%s is %d", name, value))
		}
		return uint64(value)
	}
	return otherwise
}

// get returns a constant that has had one or more names.
func (c *constants) get(names ...string) uint64 {
	const missing = ^uint64(0)
	value := c.optional(missing, names...)
	if value == missing {
		c.fail(fmt.Errorf("it does not export v8dbg_%s", names[0]))
	}
	return value
}

// expect checks a value that this package takes for granted.
func (c *constants) expect(name string, want int32) {
	value, found := c.variable("v8dbg_" + name)
	if !found {
		c.fail(fmt.Errorf("it does not export v8dbg_%s", name))
	} else if value != want {
		c.fail(fmt.Errorf("its v8dbg_%s is %d, and not %d", name, value, want))
	}
}

func (c *constants) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

// readLayout returns the layout of the V8 in a module, or why that cannot be read.
func readLayout(process runtimes.Process, m *module.Module) (*layout, error) {
	if !exports(m, nodeSymbol) {
		return nil, errors.New("it embeds V8, and only node's can be read")
	}
	c := &constants{module: m, read: process.Space().ReadAt}
	major, known := c.variable("_ZN2v88internal7Version6major_E")
	minor, _ := c.variable("_ZN2v88internal7Version6minor_E")
	if !known {
		return nil, errors.New("its V8 does not say which version it is")
	}
	r := releaseOf(major, minor)
	if r == nil {
		return nil, fmt.Errorf("it has V8 %d.%d, and this gostack knows those of Node 20, 22, 24 and 26", major, minor)
	}
	if a := process.Image().Arch(); a != arch.AMD64 && a != arch.ARM64 {
		return nil, errors.New("it is a 32-bit node")
	}
	c.check()
	l := c.layout(r)
	if c.err != nil {
		return nil, fmt.Errorf("it is Node %d, but %w", r.node, c.err)
	}
	return l, nil
}

func (c *constants) check() {
	// A build that compresses pointers has 4 here.
	c.expect("TaggedSize", word)
	c.expect("SmiShiftSize", 31)
	c.expect("class_Map__instance_type__uint16_t", mapInstanceType)
	c.expect("class_FixedArray__data__uintptr_t", arrayData)
	c.expect("class_String__length__int32_t", stringLength)
	c.expect("class_SeqOneByteString__chars__char", stringData)
	c.expect("class_Script__source__Object", scriptSource)
	c.expect("class_Script__name__Object", scriptName)
	c.expect("class_Script__line_ends__Object", scriptID-word)
	c.expect("class_JSRegExp__source__Object", regexpSource)
	c.expect("class_Map__instance_descriptors_offset", mapDescriptors)
	c.expect("prop_index_shift", fieldIndexShift)
	c.expect("off_fp_function", -frameFunction)
	c.expect("off_fp_bytecode_array", -frameBytecode)
	c.expect("off_fp_bytecode_offset", -frameOffset)
}

func (c *constants) layout(r *release) *layout {
	const shared = "class_SharedFunctionInfo__"
	return &layout{
		release:        r,
		types:          c.types(),
		functionShared: c.get("class_JSFunction__shared__SharedFunctionInfo"),
		sharedName: c.get(shared+"name_or_scope_info__Tagged_NameOrScopeInfoT_",
			shared+"name_or_scope_info__Tagged_Object_", shared+"name_or_scope_info__Object"),
		sharedScript:      c.get(shared+"script__Tagged_HeapObject_", shared+"script_or_debug_info__HeapObject"),
		sharedFlags:       c.get(shared + "flags__int"),
		scopeVariables:    word + word*c.get("scopeinfo_idx_first_vars"),
		descriptorsHeader: c.get("class_DescriptorArray__header_size__uintptr_t"),
		bytecodeData:      c.get("class_BytecodeArray__data__uintptr_t"),
		streamHeader:      c.get("class_InstructionStream__instruction_start__uintptr_t"),
		// Node 20 exports neither.
		codeFlags:      c.optional(48, "class_Code__flags__uint32_t"),
		codeSize:       c.optional(56, "class_Code__instruction_size__int"),
		deoptLiterals:  c.get("DeoptimizationDataLiteralArrayIndex"),
		deoptID:        c.get("DeoptimizationDataOptimizationIdIndex"),
		deoptShared:    c.get("DeoptimizationDataWrappedSharedFunctionInfoIndex", "DeoptimizationDataSharedFunctionInfoIndex"),
		deoptInlinings: c.get("DeoptimizationDataInliningPositionsIndex"),
		baselineKind:   c.get("CodeKindBaseline"),
		regexpFrame:    c.get("frametype_IrregexpFrame"),
		builtinExit:    c.get("frametype_BuiltinExitFrame"),
	}
}

func (c *constants) types() types {
	// The types of functions start with the plain one. Node 20 does not export their count.
	const moreFunctionTypes = 16
	function := c.get("type_JSFunction__JS_FUNCTION_TYPE")
	return types{
		firstNonString:  c.get("FirstNonstringType"),
		firstFunction:   function,
		lastFunction:    c.optional(function+moreFunctionTypes, "LastJSFunctionType"),
		shared:          c.get("type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
		sharedWrapper:   c.optional(0, "type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE"),
		scope:           c.get("type_ScopeInfo__SCOPE_INFO_TYPE"),
		script:          c.get("type_Script__SCRIPT_TYPE"),
		debug:           c.get("type_DebugInfo__DEBUG_INFO_TYPE"),
		bytecode:        c.get("type_BytecodeArray__BYTECODE_ARRAY_TYPE"),
		interpreterData: c.get("type_InterpreterData__INTERPRETER_DATA_TYPE"),
		code:            c.get("type_Code__CODE_TYPE"),
		codeWrapper:     c.optional(0, "type_CodeWrapper__CODE_WRAPPER_TYPE"),
		stream:          c.get("type_InstructionStream__INSTRUCTION_STREAM_TYPE"),
		bytes:           c.get("type_ByteArray__BYTE_ARRAY_TYPE"),
		trustedBytes:    c.optional(0, "type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"),
		regexp:          c.get("type_JSRegExp__JS_REG_EXP_TYPE"),
	}
}
