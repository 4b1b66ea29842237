package referee

import (
	"context"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
)

// Change says that a client is about to change the cluster. A run of hop names itself in its user agent, and must be
// the one that the lock names. Nothing is known while etcd is down.
func (r *Referee) Change(api kubernetes.Interface, userAgent, what string) {
	if r.trespass(userAgent, what); strings.Contains(what, "/leases") {
		return
	}
	r.heardFrom(userAgent)
	_, run, isHop := strings.Cut(userAgent, "hop/run-")
	if !isHop {
		return
	}
	run, _, _ = strings.Cut(run, " ")
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	lease, err := api.CoordinationV1().Leases(metav1.NamespaceSystem).Get(ctx, "hop-lock", metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && !strings.Contains(ptr.Deref(lease.Spec.HolderIdentity, ""), "run "+run) {
		r.Object(Unlocked, "%s, by a run that does not hold the lock", what)
	}
}
