package kernel

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
	"gostack/internal/procfs"
	"gostack/internal/waits"
	"gostack/stack"
)

// A socketTable is a file of /proc/net in a network namespace.
type socketTable struct{ namespace, name string }

// sockets is the content of a table.
type sockets struct {
	pace
	byInode map[uint64]stack.Resource
}

// tables maps the protocol of a socket to its table in /proc/net.
var tables = map[string]string{"TCP": "tcp", "TCPv6": "tcp6", "UDP": "udp", "UDPv6": "udp6", "UNIX": "unix", "UNIX-STREAM": "unix"}

// maxTable is some 50,000 sockets. A table takes ever longer to read on.
const maxTable = 8 << 20

// Socket implements waits.Kernel.
func (k *Kernel) Socket(d waits.Descriptor, f waits.File) (socket stack.Resource, peer waits.File) {
	var name [64]byte
	n, _ := unix.Getxattr(descriptorPath(d, "fd"), "system.sockprotoname", name[:])
	protocol := strings.TrimRight(string(name[:max(n, 0)]), "\x00")
	table, tabled := tables[protocol]
	if tabled {
		socket, tabled = k.socketIn(d, table, f.Inode)
	}
	if !tabled {
		return stack.Resource{Kind: stack.WaitSocket, Protocol: protocol, Inode: f.Inode}, peer
	}
	if table == "unix" {
		state := askUnixSocket(f.Inode)
		if state.peer != 0 {
			peer = waits.File{Kind: waits.SocketFile, Inode: state.peer}
		}
		setReceived(&socket, state.received)
	}
	return socket, peer
}

// setReceived notes the length of a receive queue, which for a listener is in connections.
func setReceived(socket *stack.Resource, length int) {
	if socket.Listening {
		socket.Pending = length
	} else {
		socket.Unread = length
	}
}

// socketIn looks a socket up in a table of a descriptor's network namespace.
func (k *Kernel) socketIn(d waits.Descriptor, table string, inode uint64) (stack.Resource, bool) {
	key := socketTable{procfs.Root.Link(threadPath(d.PID, d.TID, "ns/net")), table}
	if s := k.sockets[key]; s != nil {
		if socket, listed := s.byInode[inode]; listed || !k.paced || !s.due() {
			return socket, listed
		}
	}
	start := time.Now()
	data, _ := procfs.Root.ReadUpTo(threadPath(d.PID, d.TID, "net/"+table), maxTable) // its start is better than nothing
	s := &sockets{byInode: parseSockets(table, string(data))}
	s.rest(start)
	k.sockets[key] = s
	socket, listed := s.byInode[inode]
	return socket, listed
}

func parseSockets(table, text string) map[uint64]stack.Resource {
	byInode := map[uint64]stack.Resource{}
	for line := range strings.Lines(text) {
		var socket stack.Resource
		if table == "unix" {
			socket = parseUnixSocket(strings.Fields(line))
		} else {
			socket = parseInternetSocket(strings.ToUpper(strings.TrimSuffix(table, "6")), strings.Fields(line))
		}
		if socket.Inode != 0 {
			byInode[socket.Inode] = socket
		}
	}
	return byInode
}

func parseUnixSocket(fields []string) stack.Resource {
	const flagsField, inodeField, accepting = 3, 6, "00010000"
	if len(fields) <= inodeField {
		return stack.Resource{}
	}
	inode, _ := strconv.ParseUint(fields[inodeField], 10, 64)
	return stack.Resource{
		Kind: stack.WaitSocket, Protocol: "Unix", Inode: inode,
		Path: strings.Join(fields[inodeField+1:], " "), Listening: fields[flagsField] == accepting,
	}
}

func parseInternetSocket(protocol string, fields []string) stack.Resource {
	const localField, remoteField, queuesField, inodeField = 1, 2, 4, 9
	if len(fields) <= inodeField {
		return stack.Resource{}
	}
	local := endpoint(fields[localField])
	if !local.IsValid() {
		return stack.Resource{}
	}
	socket := stack.Resource{Kind: stack.WaitSocket, Protocol: protocol, Local: local.String()}
	socket.Inode, _ = strconv.ParseUint(fields[inodeField], 10, 64)
	if remote := endpoint(fields[remoteField]); remote.Port() != 0 {
		socket.Remote = remote.String()
	}
	socket.Listening = socket.Remote == ""
	// The queues of other protocols are given in the kernel's memory, and not in data.
	if protocol == "TCP" {
		sending, receiving, _ := strings.Cut(fields[queuesField], ":")
		unsent, _ := strconv.ParseInt(sending, 16, 32)
		received, _ := strconv.ParseInt(receiving, 16, 32)
		socket.Unsent = int(unsent)
		setReceived(&socket, int(received))
	}
	return socket
}

// endpoint parses an address of /proc/net, which is hex in little-endian words.
func endpoint(text string) netip.AddrPort {
	host, port, _ := strings.Cut(text, ":")
	raw, _ := hex.DecodeString(host)
	for word := range slices.Chunk(raw, 4) {
		slices.Reverse(word)
	}
	addr, _ := netip.AddrFromSlice(raw)
	number, _ := strconv.ParseUint(port, 16, 16)
	return netip.AddrPortFrom(addr.Unmap(), uint16(number))
}

// A unixState is what only sock_diag says of a Unix socket.
type unixState struct {
	// peer is the inode at its other end, and received the length of its queue.
	peer     uint64
	received int
}

// askUnixSocket gets an answer only for our own network namespace.
func askUnixSocket(inode uint64) unixState {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return unixState{}
	}
	defer unix.Close(fd)
	const (
		showPeer    = 4
		showQueues  = 16
		requestSize = 40
		all         = 0xffffffff
	)
	var request []byte
	for _, word := range []uint32{requestSize, byFamily | unix.NLM_F_REQUEST<<16, 0, 0, unix.AF_UNIX, all, uint32(inode), showPeer | showQueues, all, all} {
		request = binary.LittleEndian.AppendUint32(request, word)
	}
	reply := make([]byte, 256)
	if _, err := unix.Write(fd, request); err != nil {
		return unixState{}
	}
	n, err := unix.Read(fd, reply)
	if err != nil {
		return unixState{}
	}
	return parseUnixState(reply[:n])
}

// byFamily is the type of a question to sock_diag, and of its answer.
const byFamily = 20

func parseUnixState(reply []byte) (state unixState) {
	const headerSize, peerAttribute, queuesAttribute = 32, 2, 4
	if decode.Uint(reply, 4, 2) != byFamily {
		return unixState{}
	}
	for c := decode.At(reply, headerSize); c.More(); {
		size := c.Uint(2)
		kind := c.Uint(2)
		value := c.Bytes((size+3)&^3 - 4)
		switch kind {
		case peerAttribute:
			state.peer = decode.Uint(value, 0, 4)
		case queuesAttribute:
			state.received = int(int32(decode.Uint(value, 0, 4)))
		}
	}
	return state
}
