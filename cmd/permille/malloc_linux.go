package main

// Pebble's cache is in C's heap. With glibc's eight arenas for each core, readers on many threads make it take three times its size.
// A constructor sets the number before any thread has chosen one.

/*
#include <malloc.h>
#include <unistd.h>

#ifdef M_ARENA_MAX
__attribute__((constructor)) static void limit_arenas(void) {
	mallopt(M_ARENA_MAX, sysconf(_SC_NPROCESSORS_ONLN));
}
#endif
*/
import "C"
