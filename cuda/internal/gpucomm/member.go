package gpucomm

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tutti-go/tutti/comm"
	"github.com/tutti-go/tutti/cuda/internal/driver"
	"github.com/tutti-go/tutti/cuda/internal/gpu"
	"github.com/tutti-go/tutti/cuda/internal/kernels"
	"github.com/tutti-go/tutti/internal/call"
	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/group"
	"github.com/tutti-go/tutti/internal/mem/raw"
	"github.com/tutti-go/tutti/internal/onesided"
	"github.com/tutti-go/tutti/internal/onesided/device"
	"github.com/tutti-go/tutti/internal/topology"
)

// A Member is one rank's side of a device communicator on GPUs.
type Member struct {
	gpu     *gpu.GPU
	comm    *comm.Comm
	session *onesided.Session

	local     []int      // the ranks that share memory with this one, itself included
	leaders   []int      // the first of those on each GPU
	led       []int      // the ranks that this one works for; none unless it is a leader
	byAddress bool       // the only leader is in this process, and so needs no handles
	capable   bool       // on every host, the leaders reach all ranks' memory
	interNode *comm.Comm // of each host's first rank, if there are several hosts; nil on other ranks

	stream         driver.Stream // for collectives that block
	last           driver.Event  // the end of the last call that was ordered on a stream
	skip           *raw.Block    // a word that a gate sets; see [Member.admitOn]
	board          board
	seat           *seat // this rank's
	freed          []*gpu.FreeReader
	stopAnnouncing func()

	mover  func(context.Context, *device.Message) error // [Member.move], bound once since binding allocates
	relays peerRelays

	lifetime context.Context // ends when the session does
	end      context.CancelFunc
	watchdog sync.WaitGroup
	tidier   sync.WaitGroup
	running  atomic.Bool // a collective is in progress
	caller   Caller      // that one, while it queues work on a program's stream

	// mu is held by a collective call, or by Close, and guards the fields below it.
	mu        sync.Mutex
	calls     []callInfo // of the current collective, by rank
	seq       uint64     // numbers the work that the leaders have done, or queued
	announced uint64     // numbers this rank's inputs on streams
	list      kernels.List
	held      []*gpu.Mapping // that queued work may be using
	ordered   bool           // the work before last may not be done
	staging   []byte         // pinned, for chunks on their way through the CPUs
	spare     raw.Buffer     // for stand-ins
	result    []byte         // the stand-in for the current collective's dst, if it has one
	packed    raw.Buffer     // see many.go; empty until it is needed
	proxies   []*Proxy
	signals   signals
}

// A peerInfo is what a rank tells the others when it joins.
type peerInfo struct {
	GPU   [16]byte   // its UUID
	Probe gpu.Ticket // for some memory, to see whether the leaders reach it
}

// A Joiner is a GPU as a [device.Joiner].
type Joiner struct{ GPU *gpu.GPU }

// Join implements [device.Joiner].
func (j Joiner) Join(ctx context.Context, c *comm.Comm, s *onesided.Session) (device.Member, error) {
	m := &Member{gpu: j.GPU, comm: c, session: s, calls: make([]callInfo, c.Size())}
	m.mover = m.move
	m.relays.byAddress = make(map[uintptr]raw.Buffer)
	m.lifetime, m.end = context.WithCancel(context.Background())
	if err := m.connect(ctx); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	m.watchdog.Go(m.watch)
	if len(m.freed) > 0 {
		m.tidier.Go(m.tidy)
	}
	return m, nil
}

func (m *Member) connect(ctx context.Context) error {
	mine, failure := m.allocate()
	peers, _, err := group.AllGatherOrFail(ctx, m.group(), call.NewDevice, mine, failure)
	if err != nil {
		return err
	}
	m.findLeaders(peers)
	m.signals = mapSignals(m.session, m.comm.Rank(), m.local)

	shared, failure := m.openBoard(ctx)
	if failure == nil {
		m.seat = m.seatOf(m.comm.Rank())
		m.followFrees(peers)
	}
	capable := shared && len(m.local) <= kernels.MaxRanks && m.reaches(peers)
	all, _, err := group.AllGatherOrFail(ctx, m.group(), call.NewDevice, capable, failure)
	if err != nil {
		return err
	}
	m.capable = !slices.Contains(all, false)
	if !m.intraNode() {
		localRank := slices.Index(m.local, m.comm.Rank())
		m.interNode, err = m.comm.Split(ctx, -localRank, 0) // a negative colour leaves a rank out
	}
	return err
}

// allocate gets what the member needs of the driver. If it fails, Close frees what it has got.
func (m *Member) allocate() (mine peerInfo, err error) {
	mine.GPU = m.gpu.UUID
	if m.group().Proc().Settings().Hooks.Tuning.GPUEach { // tests have each rank act as if it had its own
		*elem.At[uint32](mine.GPU[:]) = uint32(m.comm.Rank())
	}
	if m.skip, err = m.gpu.Alloc(8); err != nil {
		return mine, err
	}
	if mine.Probe, err = m.gpu.Ticket(m.skip, m.skip.Bytes); err != nil {
		return mine, err
	}
	if m.stream, err = gpu.Get(m.gpu, driver.NewStream); err != nil {
		return mine, err
	}
	m.last, err = gpu.Get(m.gpu, driver.NewEvent)
	return mine, err
}

func (m *Member) findLeaders(peers []peerInfo) {
	me := m.comm.Rank()
	m.local = m.group().Topology().Neighbors(topology.Memory, me)
	for _, rank := range m.local {
		if !slices.ContainsFunc(m.leaders, func(leader int) bool { return peers[leader].GPU == peers[rank].GPU }) {
			m.leaders = append(m.leaders, rank)
		}
		if peers[rank].GPU == peers[me].GPU && slices.Contains(m.leaders, me) {
			m.led = append(m.led, rank)
		}
	}
	m.byAddress = len(m.leaders) == 1 && !peers[m.leaders[0]].Probe.IsForeign()
}

// reaches reports whether this rank, if it is a leader, can map the memory of all local ranks.
func (m *Member) reaches(peers []peerInfo) bool {
	if m.led == nil {
		return true
	}
	for _, rank := range m.local {
		_, mapping, err := m.gpu.OpenIPC(&peers[rank].Probe, 1)
		if err != nil {
			return false
		}
		mapping.Release()
	}
	return true
}

// seatOf returns the seat of a local rank.
func (m *Member) seatOf(rank int) *seat { return &m.board.seats[slices.Index(m.local, rank)] }

func (m *Member) group() *group.Group { return (*group.Group)(m.comm) }

// intraNode reports whether all ranks are local.
func (m *Member) intraNode() bool { return len(m.local) == m.comm.Size() }

// lastIsDone reports whether the GPU has finished the calls that were ordered on streams.
func (m *Member) lastIsDone() bool {
	done, err := gpu.Get(m.gpu, m.last.Done)
	return done || err != nil // in a broken context nothing runs, and the next call says so
}

// drain waits for the calls that were ordered on streams, and closes the mappings that they used.
func (m *Member) drain(ctx context.Context) error {
	if m.ordered {
		if err := m.await(ctx, m.last.Done); err != nil {
			return err
		}
		m.ordered = false
	}
	m.closeMappings()
	return nil
}

func (m *Member) closeMappings() {
	for _, mapping := range m.held {
		mapping.Release()
	}
	m.held = m.held[:0]
}

// await waits for the GPU, unless the communicator breaks. Another rank may free the streams before this one has heard.
func (m *Member) await(ctx context.Context, done func() (bool, error)) error {
	return m.gpu.Await(ctx, func() (bool, error) {
		if err := m.group().Err(); err != nil {
			return false, err
		}
		finished, err := done()
		if finished && m.seat.ended.Load() != 0 {
			return false, errAborted
		}
		return finished, err
	})
}

// Alloc implements [device.Member].
func (m *Member) Alloc(size int) (raw.Buffer, error) {
	block, err := m.gpu.Alloc(size)
	if err != nil {
		return raw.Buffer{}, err
	}
	return raw.In(block, true), nil
}

// Close implements [device.Member]. It ends the waits of kernels, and waits for those.
func (m *Member) Close() error {
	if m.running.Load() { // it may be waiting for other ranks
		m.comm.Abort(errors.New("it closed its device communicator during a collective"))
	}
	m.end()
	m.watchdog.Wait()
	m.tidier.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	errs := []error{m.interNode.Close()}
	for _, p := range m.proxies {
		p.serving.Wait()
	}
	if m.stopAnnouncing != nil {
		m.stopAnnouncing()
	}
	errs = append(errs, m.gpu.Do(m.free), m.closeBoard())
	if m.stream != 0 { // which a fence uses for as long as there is a board
		errs = append(errs, m.gpu.Do(m.stream.Destroy))
	}
	m.closeMappings()
	for _, block := range []*raw.Block{m.skip, m.spare.Block(), m.packed.Block()} {
		if block != nil {
			errs = append(errs, block.Free())
		}
	}
	m.gpu.CloseIdleMappings()
	return errors.Join(errs...)
}

// free waits for the GPU, and frees what the member has of the driver. The context must be current.
func (m *Member) free() error {
	var errs []error
	if len(m.proxies) > 0 { // any stream may have a kernel that is on its way out
		errs = append(errs, driver.Synchronize())
	}
	if m.last != 0 {
		errs = append(errs, m.stream.WaitFor(m.last), m.stream.Sync(), m.last.Destroy())
	}
	for _, p := range m.proxies {
		errs = append(errs, p.free())
	}
	errs = append(errs, m.signals.free(), driver.FreePinned(m.staging))
	return errors.Join(errs...)
}
