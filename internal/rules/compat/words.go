package compat

import (
	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
)

// namedSubjects is how many nodes a sentence names before it counts the rest.
const namedSubjects = 3

// Name is a release in a sentence, such as "Talos v1.13.5" or "Longhorn 1.11.2".
func Name(cat *catalog.Catalog, component cluster.Component, v version.Version) string {
	return cat.Title(component) + " " + component.Spell(v)
}

func (j evaluation) name(v version.Version) string { return Name(j.cat, j.Component, v) }

// runs says where one version runs: "worker-1, worker-2 run Talos v1.11.6".
func (j evaluation) runs(v version.Version) string {
	subjects := j.subjects(func(running version.Version) bool { return running == v })
	switch len(subjects) {
	case len(j.Running):
		return "The cluster runs " + j.name(v)
	case 1:
		return subjects[0] + " runs " + j.name(v)
	}
	return spelling.Some(subjects, namedSubjects, ", ") + " run " + j.name(v)
}

const describeInOverlay = "describe it in a catalog overlay (the provider's catalogFile)"
