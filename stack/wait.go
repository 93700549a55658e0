package stack

// A Wait is what a blocked thread or task waits on.
type Wait struct {
	// Syscall is the system call that the thread is in, if any.
	Syscall string `json:"syscall,omitempty"`
	// Object is the resource and its holders in words, such as "mutex
	// bank::savings". Only a saved dump has it, since package output makes it
	// while it writes. An old one has no Resource beside it.
	Object string `json:"object,omitempty"`
	Resource
	// Holders are those who could end the wait, where they are known.
	Holders []Party `json:"holders,omitempty"`
	// ExitedHolder is the id that a lock records as its owner's, if that thread
	// no longer exists. It is UnknownThread if the lock records no such id, and
	// PresumedThread if it is only inferred that its holder is gone.
	ExitedHolder int `json:"exited_holder,omitempty"`
	// Objects is set on the wait of a group whose members wait on several
	// objects, and counts those. The resource then has what they have in common,
	// and Among has the first few that have holders.
	Objects int    `json:"objects,omitempty"`
	Among   []Wait `json:"among,omitempty"`
	// Timed is set when a timeout will end the wait.
	Timed bool `json:"timed,omitempty"`
	// Channel is the kernel function in which the thread sleeps. It is given
	// when the resource is not known.
	Channel string `json:"wchan,omitempty"`
}

// UnknownThread stands for the id of a thread that is gone: one that has ended,
// or that a fork did not copy.
const UnknownThread = -1

// PresumedThread is UnknownThread for a lock that records no owner at all, so
// that a thread which is still there may be its holder.
const PresumedThread = -2

// A Resource is a thing that is waited on. Its kind says which fields apply.
type Resource struct {
	Kind WaitKind `json:"kind,omitempty"`

	// Address is that of an object in memory. It lies Offset bytes into
	// Variable, if it has a name. Type is what a language runtime calls it.
	Address  Address `json:"address,omitempty"`
	Variable string  `json:"variable,omitempty"`
	Offset   uint64  `json:"offset,omitempty"`
	Type     string  `json:"type,omitempty"`
	// LastOwner is the name of a thread that has exited without unlocking, if the lock has that.
	LastOwner string `json:"last_owner,omitempty"`

	// Descriptor is the number of an open file. Type says what it is, if it has
	// neither a path nor a kind of its own, as "eventfd" does.
	Descriptor *int   `json:"descriptor,omitempty"`
	Path       string `json:"path,omitempty"`
	Inode      uint64 `json:"inode,omitempty"`
	// Protocol is a socket's, such as "TCP" or "Unix". Local and Remote are its
	// addresses, and one that listens has no Remote.
	Protocol string `json:"protocol,omitempty"`
	Local    string `json:"local,omitempty"`
	Remote   string `json:"remote,omitempty"`

	// ID is that of a System V object, or of a child that we cannot see.
	ID int `json:"id,omitempty"`
	// DurationNS is the whole length of a sleep.
	DurationNS int64 `json:"duration_ns,omitempty"`

	// Watching has some members of an epoll or poll set, in the order of the
	// set, and Unlisted counts all the others.
	Watching []Wait `json:"watching,omitempty"`
	Unlisted int    `json:"unlisted,omitempty"`
	// Crowded is set on an epoll set that was not read, because the process has
	// so many descriptors, or room for them.
	Crowded int `json:"crowded,omitempty"`
	// Alike counts the unlisted members of a set that are like this one.
	Alike int `json:"alike,omitempty"`

	// Listening is set on a socket that accepts connections, of which Pending
	// are waiting. Other sockets may have bytes that are Unread, or Unsent: not
	// yet taken by the peer.
	Listening bool `json:"listening,omitempty"`
	Pending   int  `json:"pending,omitempty"`
	Unread    int  `json:"unread,omitempty"`
	Unsent    int  `json:"unsent,omitempty"`
	// RemainingNS is the time until a timer is due, and IntervalNS its period.
	RemainingNS int64 `json:"remaining_ns,omitempty"`
	IntervalNS  int64 `json:"interval_ns,omitempty"`
	// In a group whose timers differ, RemainingNS is the least and MostRemainingNS the most.
	MostRemainingNS int64 `json:"most_remaining_ns,omitempty"`

	// A channel at a known address holds Length values, and has room for Capacity.
	Length   uint64 `json:"length,omitempty"`
	Capacity uint64 `json:"capacity,omitempty"`
	// Count is what a wait group has yet to count down, or the readers of a lock.
	Count int `json:"count,omitempty"`
	// Cases has the first cases of a select, and Unlisted counts the others.
	Cases []Wait `json:"cases,omitempty"`
}

// The kernel's names for some types of descriptor.
const (
	EpollDescriptor   = "eventpoll"
	ProcessDescriptor = "pidfd"
	TimerDescriptor   = "timerfd"
)

// A WaitKind says what sort of resource a wait is for. Later versions add more.
type WaitKind string

// The kinds of resource in memory.
const (
	WaitMutex     WaitKind = "mutex"
	WaitCondition WaitKind = "condition"
	WaitRWLock    WaitKind = "rwlock"
	WaitSemaphore WaitKind = "semaphore"
	WaitBarrier   WaitKind = "barrier"
	WaitOnce      WaitKind = "once"
	// WaitGIL is for the global lock of an interpreter.
	WaitGIL WaitKind = "gil"
	// WaitLock is any other lock, and WaitWord a futex of which nothing is known.
	WaitLock WaitKind = "lock"
	WaitWord WaitKind = "word"
)

// The kinds of resource that a language runtime keeps.
const (
	// WaitSend and WaitReceive are for a channel, and WaitSelect for any one of its Cases.
	WaitSend    WaitKind = "send"
	WaitReceive WaitKind = "receive"
	WaitSelect  WaitKind = "select"
	WaitGroup   WaitKind = "wait-group"
)

// The kinds of resource that a Java VM keeps.
const (
	// WaitMonitor is for entering the monitor of an object, and WaitNotify is its Object.wait.
	WaitMonitor WaitKind = "monitor"
	WaitNotify  WaitKind = "notify"
	WaitFuture  WaitKind = "future"
	// WaitPark is LockSupport.park, for an object that has no other kind, or for none.
	WaitPark WaitKind = "park"
	// WaitClassInit is for the static initialiser of the class Type.
	WaitClassInit WaitKind = "class-init"
	// WaitSafepoint is for a pause of all Java threads. Its holders have yet to stop.
	WaitSafepoint WaitKind = "safepoint"
	// WaitNonDaemons is the VM's own, once main has returned. Its holders are the threads that are not daemons.
	WaitNonDaemons WaitKind = "non-daemons"
)

// The kinds of resource that the kernel keeps.
const (
	// WaitExit is for the end of one thread or process, and WaitAnyChild for
	// that of whichever child ends first.
	WaitExit     WaitKind = "exit"
	WaitAnyChild WaitKind = "any-child"
	WaitVfork    WaitKind = "vfork"

	WaitSleep         WaitKind = "sleep"
	WaitSignal        WaitKind = "signal"
	WaitSysVSemaphore WaitKind = "sysv-semaphore"
	WaitSysVQueue     WaitKind = "sysv-queue"

	WaitFile       WaitKind = "file"
	WaitFileLock   WaitKind = "file-lock"
	WaitDescriptor WaitKind = "descriptor"
	WaitSocket     WaitKind = "socket"
	// WaitPipe is for a call that does not show which way it uses the pipe.
	WaitPipe     WaitKind = "pipe"
	WaitPipeData WaitKind = "pipe-data"
	WaitPipeRoom WaitKind = "pipe-room"
	WaitEpoll    WaitKind = "epoll"
	WaitPoll     WaitKind = "poll"
)

// A Party is a thread, a goroutine or another task, or a whole process if it
// has none of their ids. A task that is on a thread has both ids.
type Party struct {
	PID       int    `json:"pid"`
	TID       int    `json:"tid,omitempty"`
	Goroutine uint64 `json:"goroutine,omitempty"`
	Task      uint64 `json:"task,omitempty"`
	// TaskName is the name of the task, if it has one.
	TaskName string `json:"task_name,omitempty"`
	// Process is the name of the process.
	Process string `json:"process,omitempty"`
	// Probable is set on a holder that is inferred, where none is recorded.
	Probable bool `json:"probable,omitempty"`
}

// A Deadlock is a set of threads or tasks that can never run again.
type Deadlock struct {
	// Kind is Cycle or Abandoned.
	Kind string `json:"kind"`
	// Summary is the verdict as one sentence. Like a wait's Object, it is only
	// in a saved dump.
	Summary string   `json:"summary"`
	Parties []Waiter `json:"parties"`
}

// The kinds of Deadlock.
const (
	// Cycle means that each party waits for the next, and the last for the first.
	Cycle = "cycle"
	// Abandoned means that all wait for one lock, whose holder has exited.
	Abandoned = "abandoned"
)

// A Waiter is one party to a deadlock.
type Waiter struct {
	Party
	// WaitsFor is the resource in words. It is only in a saved dump.
	WaitsFor string    `json:"waits_for"`
	Resource *Resource `json:"resource,omitempty"`
	Holder   Party     `json:"holder"`
}

// Awaited returns whom a waiter waits for. That is its Holder, except in a wait
// for the exit of another process, where the Holder is only the thread or task
// of that process through which the cycle goes on.
func (w *Waiter) Awaited() Party {
	if w.Resource == nil || w.Resource.Kind != WaitExit || w.Holder.PID == w.PID {
		return w.Holder
	}
	return Party{PID: w.Holder.PID, Process: w.Holder.Process, Probable: w.Holder.Probable}
}
