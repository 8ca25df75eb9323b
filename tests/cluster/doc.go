// Package cluster tests that programs run unchanged under other people's launchers: Slurm, MPICH,
// Intel MPI, Open MPI, torchrun and Kubernetes. The tests start the real programs, on test hosts.
//
// They run only when the variable CLUSTER_TOOLS names a directory. A program is looked for there, in
// mpich/bin, impi/bin, openmpi/bin, torch/bin or kubernetes/bin, and then on PATH. ".ci/run cluster"
// installs them all and runs the tests.
package cluster
