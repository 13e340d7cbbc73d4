package idle

import "golang.org/x/sys/unix"

func yield() {
	if thread := unix.Gettid(); thread != unix.Getpid() { // the first thread stands for the process
		_ = unix.Setpriority(unix.PRIO_PROCESS, thread, 19) // without it, the work only competes
	}
}
