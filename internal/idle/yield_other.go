//go:build !linux

package idle

// Elsewhere a priority is the whole process's.
func yield() {}
