package wait

import "sync"

// Mutex is for a lock that is held across calls to the cluster. Unlike with a sync.Mutex, a fake clock goes on while a
// goroutine waits for it. The zero value is ready.
type Mutex struct {
	once sync.Once
	held chan struct{}
}

// Lock waits for the mutex.
func (m *Mutex) Lock() {
	m.once.Do(func() { m.held = make(chan struct{}, 1) })
	m.held <- struct{}{}
}

// Unlock gives it up.
func (m *Mutex) Unlock() { <-m.held }
