package idle

import "golang.org/x/sys/unix"

// yield uses the idle policy, since a thread that is only nice still finishes its slice of time before another may wake.
func yield() {
	if thread := unix.Gettid(); thread != unix.Getpid() { // the first thread stands for the process
		_ = unix.SchedSetAttr(thread, &unix.SchedAttr{Policy: unix.SCHED_IDLE}, 0) // without it, the work only competes
	}
}
