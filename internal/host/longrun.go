package host

import "runtime"

// PrepareLongRun ends the slow start that Prepare gave the collector. Memory
// would otherwise rise to 32 MB over the first minutes, whatever is in use.
func PrepareLongRun() { runtime.GC() }
