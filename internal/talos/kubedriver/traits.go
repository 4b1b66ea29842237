package kubedriver

import "github.com/hop-cluster/hop/internal/hops/kubehop"

func (talosDriver) Traits() kubehop.Traits { return kubehop.Traits{} }
