package launch

import (
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/tutti-go/tutti/internal/launch/keeper"
	"github.com/tutti-go/tutti/internal/launch/remoteshell"
)

// A remote runs ranks on another host, through the agent there. Its preparation is in shipping.go.
type remote struct {
	site  site
	conn  *remoteshell.Conn
	exits chan<- exit

	link     *link
	platform remoteshell.Platform
	arrival  netip.Addr

	orders   chan order    // queued, so that a host which has stopped reading holds up no other
	window   func() window // nil unless output goes to a terminal
	copying  sync.WaitGroup
	released chan struct{}

	mu      sync.Mutex
	running map[int]bool
	lost    error
}

func newRemote(s site, conn *remoteshell.Conn, exits chan<- exit) *remote {
	const signals = 256 // more than a user sends before a silent host is given up
	return &remote{
		site: s, conn: conn, exits: exits,
		orders: make(chan order, s.ranks+signals), released: make(chan struct{}), running: map[int]bool{},
	}
}

func (r *remote) open(rendezvous net.Addr) {
	go r.sendOrders()
	go func() { r.lose(r.receiveEvents(rendezvous)) }()
}

func (r *remote) sendOrders() {
	for {
		select {
		case o := <-r.orders:
			_ = r.link.send(o) // receiveEvents reports a broken connection
			if o.sent != nil {
				close(o.sent)
			}
		case <-r.released:
			return
		}
	}
}

func (r *remote) receiveEvents(rendezvous net.Addr) error {
	for {
		var e event
		if err := r.link.receive(&e); err != nil {
			return err
		}
		if e.Exit == nil {
			go endTunnel(r.link.Stream(e.Tunnel), rendezvous)
			continue
		}
		r.mu.Lock()
		r.report(e.Exit.Rank, e.Exit.exit())
		r.mu.Unlock()
	}
}

// lose ends the host's ranks, as the agent does on its side.
func (r *remote) lose(cause error) {
	r.link.Close()
	r.conn.Hangup()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.lost = fmt.Errorf("%w: %w", errLost, cause)
	for rank := range r.running {
		r.report(rank, keeper.Exit{Err: r.lost})
	}
}

// report passes on the exit of a running rank. The caller holds r.mu.
func (r *remote) report(rank int, e keeper.Exit) {
	if r.running[rank] {
		delete(r.running, rank)
		r.exits <- exit{rank, r.site.Name, e}
	}
}

func (r *remote) start(spec rankSpec) {
	r.mu.Lock()
	r.running[spec.rank] = true
	if r.lost != nil {
		r.report(spec.rank, keeper.Exit{Err: r.lost})
	}
	r.mu.Unlock()

	o := &startOrder{Rank: spec.rank, Index: spec.index, Env: spec.env, Stdout: r.capture(spec.stdout), Stderr: r.capture(spec.stderr)}
	if spec.stdin != nil {
		input := r.link.Open()
		o.Stdin = input.ID()
		go func() {
			defer input.Close()
			_, _ = io.Copy(input, politeReader(spec.stdin, r.released)) // a rank need not read all of its input
		}()
	}
	r.order(order{Start: o})
}

func (r *remote) capture(s stream) outlet {
	output := r.link.Open()
	r.copying.Go(func() {
		_, _ = io.Copy(s, output) // s never fails, and receiveEvents reports a broken connection
		s.Close()
		output.Close()
	})
	if s.window != nil {
		r.window = s.window
	}
	return outlet{output.ID(), s.window != nil}
}

func (r *remote) order(o order) {
	if r.window != nil {
		o.Window = r.window()
	}
	r.orders <- o
}

func (r *remote) signal(sig syscall.Signal) { r.order(order{Signal: new(portable(sig))}) }

// flush gives the orders so far a moment to leave this process.
func (r *remote) flush() {
	sent := make(chan struct{})
	r.order(order{sent: sent})
	select {
	case <-sent:
	case <-time.After(time.Second):
	}
}

func (r *remote) awaitOutput() { r.copying.Wait() }

func (r *remote) sweep() { r.order(order{Sweep: true}) }

func (r *remote) release() {
	close(r.released)
	r.mu.Lock()
	reachable := r.link != nil && r.lost == nil
	r.mu.Unlock()
	if reachable {
		r.conn.Close() // which waits for the agent to clean up
	}
	r.conn.Hangup()
}
