package config

import "github.com/KimMachineGun/automemlimit/memlimit"

// defaultMemoryLimit leaves room in a container for what Go does not count: the binary, and the kernel's buffers.
func defaultMemoryLimit() Size {
	if limit, err := memlimit.FromCgroup(); err == nil {
		return Size(limit / 100 * 85)
	}
	return 1 << 30
}
