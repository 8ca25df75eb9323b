#!/bin/sh
# Runs ./train as four ranks on two nodes, with the arguments that follow the script:
#
#   CGO_ENABLED=0 go build ./examples/train
#   sbatch examples/train/deploy/train.sbatch --steps 3000

#SBATCH --job-name=train
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=10
#SBATCH --output=train-%j.out

# PMI carries rank 0's address and the job's secret, so there is nothing to set.
exec srun --mpi=pmi2 ./train "$@"
