//go:build !linux

package statedb

func useHugePages([]bucket) {}
