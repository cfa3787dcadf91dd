//go:build integration

package testserver

import (
	"os/exec"
	"syscall"
)

// dieWithParent covers a test that times out or is killed, and so runs no cleanup.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
