package referee

import (
	"strings"
)

// Owns says that Flux or Argo CD applies an object, given as resource/name.
func (r *Referee) Owns(owner, object string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.owners[object] = owner
}

// trespass objects to any change by `hop check`, and to one by any part of hop to what an owner applies.
func (r *Referee) trespass(userAgent, what string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if strings.Contains(userAgent, "hop/check-") {
		r.object(Trespass, "%s, by a check", what)
		return
	}
	for object, owner := range r.owners {
		if strings.Contains(userAgent, "hop/") && strings.Contains(what+"/", "/"+object+"/") {
			r.object(Trespass, "%s, which %s applies", what, owner)
		}
	}
}
