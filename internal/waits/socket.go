package waits

import (
	"encoding/binary"
	"encoding/hex"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gostack/internal/decode"
	"gostack/stack"
)

// sockets holds the socket tables of a process's network namespace. Each is
// read only if those before it lack a socket, since they can be long.
type sockets struct {
	unread  []string
	byInode map[string]string
}

func (a *Analysis) socket(p *Process, inode string) string {
	if p.sockets == nil {
		p.sockets = &sockets{unread: []string{"unix", "tcp", "tcp6", "udp", "udp6"}, byInode: map[string]string{}}
	}
	s := p.sockets
	for s.byInode[inode] == "" && len(s.unread) > 0 && a.ctx.Err() == nil {
		table := s.unread[0]
		s.unread = s.unread[1:]
		for line := range strings.Lines(p.live.Dir.Text("net/" + table)) {
			if table == "unix" {
				s.addUnix(line)
			} else {
				s.addInternet(strings.ToUpper(table[:3]), strings.Fields(line))
			}
		}
	}
	described := s.byInode[inode]
	if described == "" {
		return "socket " + inode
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
