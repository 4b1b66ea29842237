package plane

import (
	"slices"
	"sync"
)

// Registry is a list that tests add to and remove from while the lab reads it. Its zero value is empty.
type Registry[T any] struct {
	mu      sync.Mutex
	entries []*T
}

// Add puts a value at the head of the list, so that it outranks older ones.
func (r *Registry[T]) Add(value T) (remove func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries = slices.Insert(r.entries, 0, &value)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.entries = slices.DeleteFunc(r.entries, func(entry *T) bool { return entry == &value })
	}
}

// All returns the values, newest first.
func (r *Registry[T]) All() []T {
	r.mu.Lock()
	defer r.mu.Unlock()
	values := make([]T, len(r.entries))
	for i, entry := range r.entries {
		values[i] = *entry
	}
	return values
}
