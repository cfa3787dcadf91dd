// Package mailbox is how other goroutines reach the one that runs a task.
package mailbox

import (
	"sync"
	"sync/atomic"

	"golang.org/x/sys/cpu"
)

// A Mailbox has one owner, who calls Take and Wait. Anyone may call the rest.
type Mailbox struct {
	_ cpu.CacheLinePad // read for every record, so kept off other tasks' cache lines

	interrupted atomic.Bool
	wake        chan struct{}

	mu   sync.Mutex
	mail []func()

	_ cpu.CacheLinePad
}

// New returns an empty mailbox.
func New() *Mailbox { return &Mailbox{wake: make(chan struct{}, 1)} }

// Post has the owner run f after the record that it is on.
func (m *Mailbox) Post(f func()) {
	m.mu.Lock()
	m.mail = append(m.mail, f)
	m.mu.Unlock()
	m.Interrupt()
}

// Interrupt has the owner look up after the record that it is on.
func (m *Mailbox) Interrupt() {
	m.interrupted.Store(true)
	m.Wake()
}

// Wake ends the owner's current or next Wait.
func (m *Mailbox) Wake() {
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

// Interrupted is cheap enough to ask after every record.
func (m *Mailbox) Interrupted() bool { return m.interrupted.Load() }

// Take clears the interruption and returns the mail so far. Mail that is
// posted while that runs waits for the next turn, so it cannot starve input.
func (m *Mailbox) Take() (mail []func()) {
	if m.Interrupted() {
		m.interrupted.Store(false)
		m.mu.Lock()
		mail, m.mail = m.mail, nil
		m.mu.Unlock()
	}
	return mail
}

// Wait returns once there may be something to do.
func (m *Mailbox) Wait() { <-m.wake }
