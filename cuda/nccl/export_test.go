package nccl

// LimitLaunches gives each of NCCL's launches at most so many steps, for the rest of the process.
func LimitLaunches(steps int) { stepsPerLaunch = steps }
