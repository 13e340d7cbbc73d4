// Package hugepage asks the system to back large buffers with huge pages. Where it does so only on
// request, as many Linux machines do, that spares a page fault for every 4 KiB and most TLB misses.
package hugepage

import "unsafe"

// Make is make([]T, length, capacity), for a buffer that may be large.
func Make[T any](length, capacity int) []T {
	buffer := make([]T, length, capacity)
	if size := uintptr(capacity) * unsafe.Sizeof(*new(T)); size >= 512<<10 { // Go aligns objects this large to pages
		advise(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(buffer))), size))
	}
	return buffer
}
