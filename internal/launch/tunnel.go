package launch

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/tutti-go/tutti/internal/launch/mux"
)

// Remote ranks reach the rendezvous through their agent and its ssh connection, so the launcher may be
// behind a firewall or NAT. A rank tells its peers the address by which it reached the rendezvous. So
// the agent listens on one that other hosts can reach, and that is the only choice to be made.

// arrival returns the address at which ssh reached this host, unless that is of no use to others.
func arrival() netip.Addr {
	if fields := strings.Fields(os.Getenv("SSH_CONNECTION")); len(fields) == 4 {
		if ip, _ := netip.ParseAddr(fields[2]); ip.IsGlobalUnicast() {
			return ip.Unmap()
		}
	}
	return netip.Addr{}
}

// addressTowards returns the address from which this host would send to the first of the peers that it
// has a route to. Unlike a list of interfaces, a route does not lead to some container's bridge.
func addressTowards(ctx context.Context, peers []string) netip.Addr {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second) // for the names among them
	defer cancel()
	for _, peer := range peers {
		// Connecting a UDP socket sends nothing, so any port will do.
		conn, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(peer, "9"))
		if err != nil {
			continue
		}
		ip := conn.LocalAddr().(*net.UDPAddr).AddrPort().Addr().Unmap()
		conn.Close()
		if ip.IsGlobalUnicast() {
			return ip
		}
	}
	return netip.Addr{}
}

// listenForRanks listens where the peers can reach this host, or else on loopback.
func listenForRanks(peers []string) (l net.Listener, err error) {
	listen := func(ip netip.Addr) bool {
		if ip.IsValid() {
			l, err = net.Listen("tcp", netip.AddrPortFrom(ip, 0).String())
		}
		return l != nil
	}
	if len(peers) > 0 && (listen(arrival()) || listen(addressTowards(context.Background(), peers))) {
		return l, nil
	}
	if !listen(netip.AddrFrom4([4]byte{127, 0, 0, 1})) {
		listen(netip.IPv6Loopback())
	}
	return l, err
}

// beginTunnels is the agent's side: it passes each connection to l on to the launcher.
func beginTunnels(l net.Listener, launcher *link) {
	for {
		conn, err := l.Accept()
		if err != nil { // as when descriptors have run out
			time.Sleep(50 * time.Millisecond)
			continue
		}
		s := launcher.Open()
		_ = launcher.send(event{Tunnel: s.ID()}) // if this fails, so does s
		go splice(s, conn.(*net.TCPConn))
	}
}

// endTunnel is the launcher's side of one connection.
func endTunnel(s *mux.Stream, rendezvous net.Addr) {
	conn, err := net.Dial("tcp", rendezvous.String())
	if err != nil {
		s.Close()
		return
	}
	splice(s, conn.(*net.TCPConn))
}

// splice copies both ways until one side ends. The other learns of any failure by the end of its input.
func splice(s *mux.Stream, conn *net.TCPConn) {
	defer conn.Close()
	defer s.Close()
	go func() {
		_, _ = io.Copy(conn, s)
		_ = conn.CloseWrite()
		_ = conn.SetReadDeadline(time.Now().Add(killGrace))
	}()
	_, _ = io.Copy(s, conn)
	// Closing before conn has ended would lose what s still holds for it, such as a rank's last words.
	_, _ = io.Copy(io.Discard, conn)
}
