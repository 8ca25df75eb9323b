package transport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// An Endpoint is a rank's way to one peer.
type Endpoint struct {
	// Transport names the transport that was chosen for the peer, and Maps is its mapping.
	Transport string
	Maps      Mapping

	peer int
	port Port
}

// Open makes the endpoint's lane, which starts to connect. Call it once at most.
func (e *Endpoint) Open() Lane { return e.port.Lane(e.peer) }

// AppendKey appends to b the key by which the peer's lane reaches a region.
func (e *Endpoint) AppendKey(b []byte, r Region) ([]byte, error) { return e.port.AppendKey(b, r) }

// Endpoints is a rank's way to every rank of its job, itself included.
type Endpoints struct {
	transports []Transport
	ports      []Port     // by transport; nil where it did not open
	domains    [][]string // by transport and rank
	endpoints  []Endpoint // by rank
}

// An Exchange gives this rank's value and returns every rank's.
type Exchange func(ctx context.Context, mine []byte) ([][]byte, error)

// Connect opens the transports, which all ranks list alike and best first, and chooses for each
// peer the first that reaches it. A transport that fails matters only if some peer is left without.
func Connect(ctx context.Context, local *Local, exchange Exchange, transports []Transport) (_ *Endpoints, err error) {
	e := &Endpoints{transports: transports, ports: make([]Port, len(transports))}
	defer func() {
		if err != nil {
			e.Close()
		}
	}()

	causes := make([]error, len(transports))
	mine := make([]string, len(transports))
	for i, t := range transports {
		if e.ports[i], causes[i] = t.Open(local); causes[i] == nil {
			mine[i] = e.ports[i].Address()
		}
	}
	addresses, err := swap(ctx, exchange, mine)
	if err != nil {
		return nil, err
	}
	clear(mine)
	for i, port := range e.ports {
		if port != nil {
			mine[i], causes[i] = port.Meet(ctx, addresses[i])
		}
	}
	if e.domains, err = swap(ctx, exchange, mine); err != nil {
		return nil, err
	}

	e.endpoints = make([]Endpoint, len(e.domains[0]))
	for peer := range e.endpoints {
		i := e.between(local.Rank, peer)
		if i < 0 {
			return nil, unreached(peer, transports, causes)
		}
		e.endpoints[peer] = Endpoint{Transport: transports[i].Name(), Maps: transports[i].Maps(), peer: peer, port: e.ports[i]}
	}
	return e, nil
}

// swap exchanges a string for each transport, and returns them by transport and rank.
func swap(ctx context.Context, exchange Exchange, mine []string) ([][]string, error) {
	card, _ := json.Marshal(mine) // strings always encode
	cards, err := exchange(ctx, card)
	if err != nil {
		return nil, err
	}
	all := make([][]string, len(mine))
	for rank, card := range cards {
		var theirs []string
		if err := json.Unmarshal(card, &theirs); err != nil || len(theirs) != len(mine) {
			return nil, fmt.Errorf("rank %d has other transports", rank)
		}
		for i, s := range theirs {
			all[i] = append(all[i], s)
		}
	}
	return all, nil
}

func unreached(peer int, transports []Transport, causes []error) error {
	var reasons []string
	for i, t := range transports {
		if causes[i] != nil {
			reasons = append(reasons, fmt.Sprintf("%s: %v", t.Name(), causes[i]))
		} else {
			reasons = append(reasons, t.Name()+" does not")
		}
	}
	return fmt.Errorf("no allowed transport reaches rank %d (%s)", peer, strings.Join(reasons, "; "))
}

// between returns the transport that two ranks use with each other, or -1.
func (e *Endpoints) between(a, b int) int {
	for i, domains := range e.domains {
		if domains[a] != "" && domains[a] == domains[b] {
			return i
		}
	}
	return -1
}

// Domain names the ranks that reach some of a rank's memory by load and store: they have the same
// name. It is empty if no transport gives the rank such a domain.
func (e *Endpoints) Domain(rank int) string {
	for i, t := range slices.Backward(e.transports) { // the last is the widest
		if t.Maps() != MapsNothing && e.domains[i][rank] != "" {
			return t.Name() + " " + e.domains[i][rank]
		}
	}
	return ""
}

// Networks yields the open transports that reach all ranks without mapping their memory, best first.
func (e *Endpoints) Networks(yield func(Transport, Port) bool) {
	for i, t := range e.transports {
		if t.Maps() == MapsNothing && !slices.Contains(e.domains[i], "") && !yield(t, e.ports[i]) {
			return
		}
	}
}

// To returns the endpoint to a rank.
func (e *Endpoints) To(peer int) *Endpoint { return &e.endpoints[peer] }

// Size returns the number of ranks.
func (e *Endpoints) Size() int { return len(e.endpoints) }

// Close closes the ports. Their lanes must have been closed.
func (e *Endpoints) Close() error {
	var errs []error
	for _, port := range e.ports {
		if port != nil {
			errs = append(errs, port.Close())
		}
	}
	return errors.Join(errs...)
}
