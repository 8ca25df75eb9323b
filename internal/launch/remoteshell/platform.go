package remoteshell

import (
	"cmp"
	"strings"
)

// A Platform is an operating system and an architecture, as GOOS and GOARCH name them.
type Platform struct{ OS, Arch string }

func (p Platform) String() string { return p.OS + "/" + p.Arch }

// architectures has the machines that uname and Go call by different names.
var architectures = map[string]string{
	"x86_64": "amd64", "aarch64": "arm64", "i386": "386", "i686": "386",
	"armv6l": "arm", "armv7l": "arm", "loongarch64": "loong64",
}

// parsePlatform reads the output of "uname -sm".
func parsePlatform(uname string) Platform {
	system, machine, _ := strings.Cut(strings.ToLower(uname), " ")
	return Platform{system, cmp.Or(architectures[machine], machine)}
}
