package statedb

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// useHugePages spares random reads of a large table most of their TLB misses. It is only a hint.
func useHugePages(buckets []bucket) {
	memory := unsafe.Slice((*byte)(unsafe.Pointer(&buckets[0])), uintptr(len(buckets))*unsafe.Sizeof(bucket{}))
	if len(memory) >= 64*os.Getpagesize() { // Go aligns large objects to pages
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
	}
}
