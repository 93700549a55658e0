package waits

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/format/decode"
	"gostack/stack"
)

// sockets holds the socket tables of a process's network namespace that have
// been needed so far.
type sockets struct {
	read    map[string]bool
	byInode map[string]string
}

// tables maps the protocol of a socket to its table in /proc/net.
var tables = map[string]string{"TCP": "tcp", "TCPv6": "tcp6", "UDP": "udp", "UDPv6": "udp6", "UNIX": "unix", "UNIX-STREAM": "unix"}

// maxTable is some 50,000 sockets. A table takes ever longer to read on.
const maxTable = 8 << 20

// socket describes the socket behind a link of /proc.
func (a *Analysis) socket(p *Process, link, inode string) string {
	if p.sockets == nil {
		p.sockets = &sockets{map[string]bool{}, map[string]string{}}
	}
	s, name := p.sockets, make([]byte, 64)
	n, _ := unix.Getxattr(link, "system.sockprotoname", name)
	protocol := strings.TrimRight(string(name[:max(n, 0)]), "\x00")
	if table := tables[protocol]; table != "" && !s.read[table] {
		s.read[table] = true
		data, _ := p.live.Dir.ReadUpTo("net/"+table, maxTable)
		for line := range strings.Lines(string(data)) {
			if table == "unix" {
				s.addUnix(line)
			} else {
				s.addInternet(protocol[:3], strings.Fields(line))
			}
		}
	}
	described := s.byInode[inode]
	if described == "" {
		return strings.TrimSpace(protocol + " socket " + inode)
	}
	if strings.HasPrefix(described, "Unix") {
		var peers []stack.Party
		if peer := unixPeer(inode); peer != 0 {
			for _, f := range a.openFiles().named("socket:[" + strconv.FormatUint(peer, 10) + "]") {
				peers = addParty(peers, f.pid)
			}
		}
		if len(peers) > 0 {
			described += ", connected to " + a.list(p, peers)
		}
	}
	return described
}

func (s *sockets) addUnix(line string) {
	if f := strings.Fields(line); len(f) >= 7 {
		name := f[6]
		if len(f) > 7 {
			name = strings.Join(f[7:], " ")
		}
		s.byInode[f[6]] = "Unix socket " + name
	}
}

func (s *sockets) addInternet(protocol string, f []string) {
	if len(f) < 10 {
		return
	}
	local, remote := endpoint(f[1]), endpoint(f[2])
	switch {
	case !local.IsValid():
	case remote.Port() == 0:
		s.byInode[f[9]] = protocol + " socket listening on " + local.String()
	default:
		s.byInode[f[9]] = protocol + " socket from " + local.String() + " to " + remote.String()
	}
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

// unixPeer asks the kernel for the inode at the other end of a Unix socket.
// It answers only for our own network namespace.
func unixPeer(inode string) uint64 {
	number, _ := strconv.ParseUint(inode, 10, 32)
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0
	}
	defer unix.Close(fd)
	const (
		byFamily, showPeer, peerAttribute = 20, 4, 2
		requestSize, replySize            = 40, 32
		all                               = 0xffffffff
	)
	var request []byte
	for _, word := range []uint32{requestSize, byFamily | unix.NLM_F_REQUEST<<16, 0, 0, unix.AF_UNIX, all, uint32(number), showPeer, all, all} {
		request = binary.LittleEndian.AppendUint32(request, word)
	}
	reply := make([]byte, 256)
	if _, err := unix.Write(fd, request); err != nil {
		return 0
	}
	n, err := unix.Read(fd, reply)
	if err != nil || decode.Uint(reply, 4, 2) != byFamily {
		return 0
	}
	for c := decode.At(reply[:n], replySize); c.More(); {
		size, kind := c.Uint(2), c.Uint(2)
		if value := c.Bytes((size+3)&^3 - 4); kind == peerAttribute {
			return decode.Uint(value, 0, 4)
		}
	}
	return 0
}
