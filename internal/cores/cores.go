// Package cores tells how many processor cores a process, or several together, may use.
package cores

// An Allowance is the processors that one process may run on.
type Allowance struct {
	CPUs  []int // the affinity mask
	Quota int   // whole cores' worth of time that its cgroup grants; 0 for no limit
}

// Usable returns the number of cores that this process can keep busy.
func Usable() int {
	return Together(Mine())
}

// Together returns the number of cores that some processes of one machine can keep busy between
// them. It unites their masks, since many launchers pin each process to one core.
func Together(all ...Allowance) int {
	cpus := make(map[int]bool)
	for _, a := range all {
		for _, cpu := range a.CPUs {
			cpus[cpu] = true
		}
	}
	n := len(cpus)
	for _, a := range all {
		if a.Quota > 0 {
			n = min(n, a.Quota)
		}
	}
	return max(n, 1)
}
