package rendezvous

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// maxRanks bounds the size of a job.
const maxRanks = 1 << 20

const (
	envRank     = "TUTTI_RANK"
	envSize     = "TUTTI_SIZE"
	envAddr     = "TUTTI_ADDR"
	envToken    = "TUTTI_TOKEN"
	envLauncher = "TUTTI_LAUNCHER" // set when a launcher runs the server in place of rank 0

	replacement = "replacement" // its value for a process that joins a job under way
)

// A placement is what the environment says about this process's job. A job of one has neither an
// address nor a board.
type placement struct {
	rank, size int
	address    string // of the rendezvous
	board      board  // where to learn the address instead
	secret     string // empty if the board is to carry it
	launcher   string // the value of its variable
}

// A convention is how one kind of launcher describes a job.
type convention struct {
	signs      []string // the variables that show the launcher when all are set
	rank, size string   // the variables that hold them

	// locate completes the placement, unless TUTTI_ADDR does. It is nil if nothing else can.
	locate func(*placement) error
}

// conventions has the launchers that run inside others first, since a process inherits the variables
// of all: srun starts torchrun or the daemons of mpirun, and a pod may start any of them.
var conventions = []convention{
	{[]string{envRank}, envRank, envSize, nil},
	{[]string{"RANK", "WORLD_SIZE"}, "RANK", "WORLD_SIZE", locateByTorchrun},
	{[]string{"PMI_FD"}, "PMI_RANK", "PMI_SIZE", locateByPMI},
	{[]string{"OMPI_COMM_WORLD_RANK"}, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", locateByOpenMPI},

	// A batch script has SLURM_PROCID but no step.
	{[]string{"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}, "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", locateBySlurm},

	// With neither of Tutti's variables, the pods of an Indexed Job work each on its own.
	{[]string{"JOB_COMPLETION_INDEX", envSize}, "JOB_COMPLETION_INDEX", envSize, nil},
	{[]string{"JOB_COMPLETION_INDEX", envAddr}, "JOB_COMPLETION_INDEX", envSize, nil},

	// These are meant as one job, so an error about what they lack is better than several jobs of one.
	{[]string{"PMI_RANK"}, "PMI_RANK", "PMI_SIZE", nil},
	{[]string{envSize}, envRank, envSize, nil},
}

// detect reads this process's placement from its environment.
func detect() (placement, error) {
	for _, c := range conventions {
		if !c.inUse() {
			continue
		}
		p, err := c.read()
		if errors.Is(err, errUnset) { // the user may not know why anything is wanted
			err = fmt.Errorf("%w (a process with %s is a rank of a job)", err, strings.Join(c.signs, " and "))
		}
		return p, err
	}
	return placement{size: 1}, nil
}

func (c convention) inUse() bool {
	for _, name := range c.signs {
		if os.Getenv(name) == "" {
			return false
		}
	}
	return true
}

func (c convention) read() (p placement, err error) {
	if p.size, err = number(c.size, 1, maxRanks); err != nil {
		return p, err
	}
	if p.rank, err = number(c.rank, 0, p.size-1); err != nil {
		return p, err
	}
	if c.rank == envRank {
		p.launcher = os.Getenv(envLauncher)
	}
	switch {
	case p.size == 1 && p.launcher == "":
	case c.locate != nil && os.Getenv(envAddr) == "":
		err = c.locate(&p)
	default:
		err = locateByHand(&p)
	}
	return p, err
}

func locateByHand(p *placement) error {
	p.address = os.Getenv(envAddr)
	host, port, err := net.SplitHostPort(p.address)
	if n, _ := strconv.Atoi(port); err != nil || host == "" || n < 1 || n > maxPort {
		return unusable(envAddr, "the HOST:PORT at which rank 0 listens")
	}
	p.secret, err = ownSecret("")
	return err
}

const maxPort = 1<<16 - 1

// number reads a variable that holds one.
func number(name string, least, most int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(os.Getenv(name)))
	if err != nil || n < least || n > most {
		return 0, unusable(name, fmt.Sprintf("a number from %d to %d", least, most))
	}
	return n, nil
}

// errUnset is wrapped by the error for a variable that is missing or empty.
var errUnset = errors.New("is not set")

// unusable returns the error for a variable that does not hold what is wanted.
func unusable(name, want string) error {
	if value := os.Getenv(name); value != "" {
		return fmt.Errorf("%s=%q: want %s", name, value, want)
	}
	return fmt.Errorf("%s %w: want %s", name, errUnset, want)
}

// loopbackAt returns the address for a job that is known to be on one host.
func loopbackAt(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
