//go:build !linux

package proc

import "syscall"

// dieWithParent has no counterpart here: only the test's cleanup ends a child.
func dieWithParent() *syscall.SysProcAttr { return nil }
