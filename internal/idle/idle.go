// Package idle runs work that should use only the time that the cores have to spare.
package idle

import "runtime"

// Run returns once work has run on a thread of its own, at the lowest priority.
// The work should be a call into C, since Go code on a starved thread holds up the collector.
func Run(work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good: a priority cannot be raised again, so the thread must end with the work
		yield()
		work()
	}()
	<-done
}
