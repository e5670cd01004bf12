//go:build !linux

package daemon

func unmapStartup() {}
