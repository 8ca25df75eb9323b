package group

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tutti-go/tutti/internal/schedule"
	"github.com/tutti-go/tutti/transport"
)

// Settings are what a user may choose.
type Settings struct {
	Transports   []string              // the allowed ones; nil for all
	Added        []transport.Transport // by the program
	Interface    string
	InitTimeout  time.Duration
	PeerTimeout  time.Duration
	StallWarning time.Duration
	Reproducible bool
	TLS          bool

	TransportsFrom string // the variable or option that gave Transports

	GINConnections int // 0 for one on each usable interface

	Tuning Tuning

	// Only tests set these. Sabotage may make a step of setting something up fail on this rank, and
	// Wrap may put a spy around each transport.
	Sabotage func(step string) error
	Wrap     func(transport.Transport) transport.Transport
}

// Tuning lets tests shrink the sizes at which behaviour changes. Zero keeps the default.
type Tuning struct {
	schedule.Tuning
	Eager  int // the largest message that is sent unasked
	Shared int // the smallest of which the receiver copies a share
	Small  int // the most bytes that go through shared memory in a single round
	Stage  int // the size of a staging buffer in shared memory
	Flat   int // the most ranks that work flat; 1 uses messages even where ranks share memory

	GPUEach bool // ranks that share a GPU act as if each had its own

	// Hosts, for [Run], puts each rank on a numbered host. Ranks of different hosts use TCP.
	Hosts []int
}

// transportNames lists the transports, best first. Those that the program has added come after the
// ones that map memory.
func (s *Settings) transportNames() []string {
	names := []string{"inproc", "shm"}
	for _, t := range s.Added {
		names = append(names, t.Name())
	}
	return append(names, "tcp")
}

// placementVariables are read by package rendezvous.
var placementVariables = []string{"TUTTI_RANK", "TUTTI_SIZE", "TUTTI_ADDR", "TUTTI_TOKEN", "TUTTI_LAUNCHER"}

// Environment returns the defaults, as changed by the TUTTI_ variables.
func Environment() (Settings, error) {
	s := Settings{InitTimeout: 5 * time.Minute, PeerTimeout: 30 * time.Second, StallWarning: time.Minute}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		if !strings.HasPrefix(name, "TUTTI_") || value == "" || slices.Contains(placementVariables, name) {
			continue
		}
		if err := s.set(name, strings.TrimSpace(value)); err != nil {
			return s, fmt.Errorf("%s=%q: %w", name, value, err)
		}
	}
	return s, nil
}

func (s *Settings) set(name, value string) (err error) {
	switch name {
	case "TUTTI_TRANSPORTS":
		s.Transports = strings.FieldsFunc(strings.ToLower(value), func(r rune) bool { return r == ',' || r == ' ' })
		s.TransportsFrom = fmt.Sprintf("%s=%q", name, value) // an option may yet add one of them
	case "TUTTI_INTERFACE":
		s.Interface = value
	case "TUTTI_INIT_TIMEOUT":
		s.InitTimeout, err = parseDuration(value)
	case "TUTTI_PEER_TIMEOUT":
		s.PeerTimeout, err = parseDuration(value)
	case "TUTTI_STALL_WARNING":
		s.StallWarning, err = parseDuration(value)
	case "TUTTI_REPRODUCIBLE":
		s.Reproducible, err = parseSwitch(value)
	case "TUTTI_GIN_CONNECTIONS":
		s.GINConnections, err = parseCount(value)
	case "TUTTI_UCX_CONNECTIONS": // package ucx reads this and the next
		_, err = parseCount(value)
	case "TUTTI_UCX_LIBRARY":
	case "TUTTI_CUDA_PAGEABLE_ACCESS": // package cuda reads it
		_, err = parseSwitch(value)
	case "TUTTI_TLS":
		s.TLS, err = parseSwitch(value)
	default:
		slog.Warn("tutti: unknown setting is ignored", "name", name)
	}
	return err
}

func parseDuration(value string) (time.Duration, error) {
	d, err := time.ParseDuration(value)
	if err != nil || d <= 0 {
		return 0, errors.New("want a positive duration, such as 30s or 5m")
	}
	return d, nil
}

func parseCount(value string) (int, error) {
	n, err := strconv.Atoi(value)
	if err != nil || n < 1 {
		return 0, errors.New("want a number from 1 up")
	}
	return n, nil
}

func parseSwitch(value string) (bool, error) {
	on, err := strconv.ParseBool(value)
	if err != nil {
		return false, errors.New("want 1 or 0")
	}
	return on, nil
}

func (s *Settings) checkAllowed() error {
	known := s.transportNames()
	want := "want some of " + strings.Join(known, ", ")
	for _, name := range s.Transports {
		if !slices.Contains(known, name) {
			return fmt.Errorf("unknown transport %q: %s, or one that the program adds with comm.WithTransport", name, want)
		}
	}
	if s.Transports != nil && len(s.Transports) == 0 {
		return errors.New("no transport: " + want)
	}
	return nil
}

func (s *Settings) checkAdded() error {
	if slices.Contains(s.Added, nil) {
		return errors.New("the transport is nil")
	}
	names := s.transportNames()
	for _, t := range s.Added {
		name := t.Name()
		if slices.Contains(names[slices.Index(names, name)+1:], name) {
			return fmt.Errorf("there is already a transport named %q", name)
		}
		if s.TLS && s.allows(name) && t.Traits().Unprotected {
			return fmt.Errorf("the traffic of %s is outside Tutti's authentication and TLS: turn off TUTTI_TLS, or leave %[1]s out of TUTTI_TRANSPORTS", name)
		}
	}
	return nil
}

// Check finds the bad values that options can give.
func (s *Settings) Check() error {
	if err := s.checkAdded(); err != nil {
		return fmt.Errorf("WithTransport: %w", err)
	}
	if err := s.checkAllowed(); err != nil {
		return fmt.Errorf("%s: %w", s.TransportsFrom, err)
	}
	if s.GINConnections < 0 {
		return fmt.Errorf("WithGINConnections(%d): want a number from 1 up, or 0 for the default", s.GINConnections)
	}
	for option, d := range map[string]time.Duration{
		"WithInitTimeout": s.InitTimeout, "WithPeerTimeout": s.PeerTimeout, "WithStallWarning": s.StallWarning,
	} {
		if d <= 0 {
			return fmt.Errorf("%s(%v): want a positive duration", option, d)
		}
	}
	return nil
}

func (s *Settings) allows(name string) bool {
	return s.Transports == nil || slices.Contains(s.Transports, name)
}

// common returns the settings that all ranks must have alike, as NAME=value.
func (s *Settings) common() []string {
	allowed := slices.DeleteFunc(s.transportNames(), func(name string) bool { return !s.allows(name) })
	return []string{
		"TUTTI_TRANSPORTS=" + strings.Join(allowed, ","),
		"TUTTI_PEER_TIMEOUT=" + s.PeerTimeout.String(),
		"TUTTI_STALL_WARNING=" + s.StallWarning.String(),
		"TUTTI_REPRODUCIBLE=" + strconv.FormatBool(s.Reproducible),
		"TUTTI_TLS=" + strconv.FormatBool(s.TLS),
		fmt.Sprintf("tuning %v", s.Tuning),
	}
}
