// Package hostid tells apart the machines and hosts that ranks run on.
package hostid

import (
	"cmp"
	"os"
	"strings"
)

// Machine identifies the running kernel. Ranks of one machine compete for its cores.
func Machine() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // Linux only
	return cmp.Or(strings.TrimSpace(string(boot)), Name())
}

// Host identifies a network namespace of a machine. Ranks of one host can share memory.
func Host() string {
	namespace, _ := os.Readlink("/proc/self/ns/net") // Linux only
	return Machine() + "/" + namespace
}

// Name returns what people call the host. It need not be unique or resolve.
func Name() string {
	name, _ := os.Hostname() // the fallback covers a failure
	return cmp.Or(name, "an unnamed host")
}
