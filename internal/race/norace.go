//go:build !race

// Package race says whether the race detector is on. It sees neither into assembly nor through mapped memory.
package race

// Enabled is true under the race detector.
const Enabled = false
