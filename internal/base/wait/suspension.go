package wait

import "time"

const (
	heartbeat = 250 * time.Millisecond
	// shortestSuspension is longer than a busy machine keeps a process waiting.
	shortestSuspension = 2 * time.Second
)

// watchForSuspension returns a function that ends the watch, and reports whether the process stood still during it.
func watchForSuspension() (stop func() (suspended bool)) {
	done, result := make(chan struct{}), make(chan bool)
	// The monotonic clock does not count a laptop's sleep.
	last := time.Now().Round(0)
	go func() {
		suspended := false
		for ended := false; !ended; last = time.Now().Round(0) {
			select {
			case <-done:
				ended = true
			case <-time.After(heartbeat):
			}
			suspended = suspended || time.Since(last) > shortestSuspension
		}
		result <- suspended
	}()
	return func() bool {
		close(done)
		return <-result
	}
}
