package idle

import (
	"runtime"
	"syscall"
	"time"
)

// Watch returns a function that reports whether this process has since used less than a tenth of the machine.
func Watch() (rested func() bool) {
	began, before := time.Now(), cpuTime()
	return func() bool { return 10*(cpuTime()-before) < time.Since(began)*time.Duration(runtime.NumCPU()) }
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only for a wrong argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
