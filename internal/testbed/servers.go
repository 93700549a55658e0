package testbed

import (
	"net"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"testing"
)

// FreePort returns a loopback port that nothing listens on.
func FreePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	defer listener.Close()
	address, _ := listener.Addr().(*net.TCPAddr)
	return strconv.Itoa(address.Port)
}

// Redis starts an idle redis-server, and returns its Unix socket.
func Redis(t testing.TB) (server *Program, socket string) {
	t.Helper()
	dir := TempDir(t)
	socket = filepath.Join(dir, "redis.sock")
	server = Launch(t, exec.Command(Tool(t, "redis-server"), "--port", "0", "--unixsocket", socket, "--dir", dir, "--save", ""))
	server.Expect("eady to accept connections")
	AwaitAsleep(t, server.PID, 0)
	return server, socket
}

// MariaDB starts mariadbd with some idle connections, each of which has a thread.
func MariaDB(t testing.TB, connections int) *Program {
	t.Helper()
	dir := TempDir(t)
	socket := filepath.Join(dir, "maria.sock")
	self, err := user.Current()
	Check(t, err)
	server := Launch(t, exec.Command(Tool(t, "mariadbd"), "--no-defaults", "--user="+self.Username, "--datadir="+dir, "--socket="+socket,
		"--skip-networking", "--skip-grant-tables", "--innodb-log-file-size=4M", "--innodb-buffer-pool-size=16M",
		"--max-connections=1000", "--connect-timeout=3600"))
	for i := range max(connections, 1) {
		var connection net.Conn
		Eventually(t, "mariadbd accepts connections", func() bool {
			connection, err = net.Dial("unix", socket)
			return err == nil
		})
		t.Cleanup(func() { _ = connection.Close() })
		if _, err := connection.Read(make([]byte, 256)); err != nil { // its greeting
			t.Fatalf("connection %d: %v", i, err)
		}
	}
	AwaitAsleep(t, server.PID, 0)
	return server
}

// Node starts an idle node.
func Node(t testing.TB) *Program {
	t.Helper()
	return StartAsleep(t, Tool(t, "node"), "-e", `setInterval(() => {}, 1e9); console.log("ready")`)
}
