package stack

// JavaScript is the Language of node's frames.
const JavaScript Language = "javascript"

// The names of JavaScript's frames that have none of their own, or no script.
const (
	// Anonymous is the name of any function that has none. Its StartLine tells it from others.
	Anonymous = "<anonymous>"
	// BuiltinSuffix ends the name of a function that is part of the language.
	BuiltinSuffix = " [builtin]"
	// RegexpSuffix follows the pattern of a regular expression that is being matched.
	RegexpSuffix = " [regexp]"
)
