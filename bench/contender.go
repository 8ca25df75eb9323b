package main

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// A contender is one column of a table.
type contender struct {
	name    string
	library *library // nil for Tutti
	command func(*workspace, job) command
}

var (
	tutti           = contender{"Tutti", nil, tuttiCommand}
	openMPI         = contender{"Open MPI", openMPILibrary, openMPICommand}
	mpich           = contender{"MPICH", mpichLibrary, mpichCommand}
	intelMPI        = contender{"Intel MPI", intelLibrary, intelCommand}
	intelSharedHeap = contender{"Intel heap", intelLibrary, intelSharedHeapCommand}
)

// A job is a case made ready for this machine.
type job struct {
	benchCase
	sizes []int
	slots int // the cores that it may use
}

func (j job) sizeArgs() []string {
	var args []string
	for _, size := range j.sizes {
		args = append(args, strconv.Itoa(size))
	}
	return args
}

func tuttiCommand(w *workspace, j job) command {
	commrun, n := w.program("commrun"), strconv.Itoa(j.ranks)
	if j.operation == launchToExit {
		return command{args: []string{commrun, "-n", n, w.program("barrier")}}
	}
	cmd := command{args: []string{
		commrun, "bench", "-n", n, "--collective", j.operation, "--sizes", strings.Join(j.sizeArgs(), ","),
		"--in-place=false", "--json",
	}}
	if j.shared {
		cmd.args = append(cmd.args, "--memory", "make")
	}
	if j.tcp {
		cmd.env = []string{"TUTTI_TRANSPORTS=tcp"}
	}
	return cmd
}

func openMPICommand(w *workspace, j job) command {
	options := "--allow-run-as-root --mca pml ob1 --mca btl sm,self"
	if j.tcp {
		// The two collective components left out would use shared memory behind the transport's back.
		options = "--allow-run-as-root --mca pml ob1 --mca btl tcp,self --mca btl_tcp_if_include lo --mca coll ^sm,han"
	}
	if j.ranks > j.slots {
		// Open MPI does not look at the affinity mask. Told the true number of slots, it yields when
		// idle; left to bind, it would move ranks to cores outside the mask.
		options += fmt.Sprintf(" --host localhost:%d --oversubscribe --bind-to none", j.slots)
	}
	return command{args: mpiexec(w, openMPILibrary, options, j, "malloc")}
}

func mpichCommand(w *workspace, j job) command {
	return command{
		args: mpiexec(w, mpichLibrary, "-launcher fork -hosts 127.0.0.1", j, "malloc"),
		// Ranks of one host talk through shared memory, but the network module opens a port regardless.
		env: []string{"UCX_NET_DEVICES=lo", "FI_TCP_IFACE=lo"},
	}
}

func intelCommand(w *workspace, j job) command {
	return intelCommandWith(w, j, "malloc")
}

func intelSharedHeapCommand(w *workspace, j job) command {
	return intelCommandWith(w, j, "mpi", "I_MPI_SHM_HEAP=1")
}

func intelCommandWith(w *workspace, j job, allocator string, env ...string) command {
	prefix := w.prefix(intelLibrary)
	return command{
		// Given -hosts, even 127.0.0.1, this launcher asks the DNS about every interface of the machine.
		args: mpiexec(w, intelLibrary, "-launcher fork", j, allocator),
		// The paths are those that activating the conda environment would set.
		env: append(env, "I_MPI_FABRICS=shm", "I_MPI_ROOT="+prefix, "FI_PROVIDER_PATH="+filepath.Join(prefix, "lib")),
	}
}

// mpiexec returns the command line that runs j's C program with lib.
func mpiexec(w *workspace, lib *library, options string, j job, allocator string) []string {
	args := append([]string{filepath.Join(w.prefix(lib), "bin", "mpiexec")}, strings.Fields(options)...)
	args = append(args, "-n", strconv.Itoa(j.ranks))
	if j.operation == launchToExit {
		return append(args, w.twin("barrier", lib))
	}
	return append(append(args, w.twin("twin", lib), j.operation, allocator), j.sizeArgs()...)
}
