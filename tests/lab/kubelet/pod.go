package kubelet

import (
	"context"
	"errors"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// run is a pod as its kubelet knows it.
type run struct {
	uid      types.UID
	ip       netip.Addr
	started  time.Time
	running  bool
	restarts int32
	// crashingSince is zero unless it is in a crash loop.
	crashingSince time.Time
}

// firstBackOff stands for a kubelet's ten seconds.
const firstBackOff = 2 * time.Second

// crashLoop counts the restarts so far, each of which took twice as long as the one before.
func (r *run) crashLoop() (restarts int32, next time.Duration) {
	if r.crashingSince.IsZero() {
		r.crashingSince = time.Now()
	}
	for next = -time.Since(r.crashingSince); next <= 0; restarts++ {
		next += firstBackOff << restarts
	}
	return restarts, next
}

func (r *run) restart(now time.Time) {
	if r.running {
		r.restarts++
	}
	r.started, r.running = now, false
}

func (f *Fleet) syncPod(ctx context.Context, key string) error {
	pod := f.pod(key)
	if pod == nil {
		return f.podGone(ctx, key)
	}
	k := f.Kubelet(pod.Spec.NodeName)
	if k == nil {
		return nil
	}

	want := pod.DeepCopy()
	f.mu.Lock()
	remove := k.report(want)
	f.mu.Unlock()

	var err error
	if remove {
		// Spare the last status, unless the pod is going to stay around.
		if err = f.finishDeletion(ctx, pod); err == nil && len(pod.Finalizers) == 0 {
			return nil
		}
	}
	if equality.Semantic.DeepEqual(pod.Status, want.Status) {
		return err
	}
	_, errStatus := f.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, want, metav1.UpdateOptions{})
	return errors.Join(err, ignoreNotFound(errStatus))
}

// report edits a pod's status, and says whether the pod is to be removed.
func (k *Kubelet) report(pod *corev1.Pod) (remove bool) {
	key := podKey(pod)
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	switch {
	case !k.up:
		if PodReady(pod) {
			setUnreachable(pod)
		}
		return false
	case pod.Annotations[corev1.MirrorPodAnnotationKey] != "":
		return k.reportMirror(pod)
	case ended:
		return pod.DeletionTimestamp != nil
	case pod.DeletionTimestamp != nil:
		stopped := succeeded
		if completes(pod) {
			stopped = failed
		}
		k.setStatus(pod, k.runOf(pod), assessment{state: stopped})
		return true
	}
	r := k.runOf(pod)
	a := k.assess(pod, r)
	if a.state == starting || a.state == crashing {
		k.fleet.podQueue.AddAfter(key, a.wait)
	}
	k.setStatus(pod, r, a)
	return false
}

func (k *Kubelet) runOf(pod *corev1.Pod) *run {
	key := podKey(pod)
	if r := k.runs[key]; r != nil && r.uid == pod.UID {
		return r
	}
	r := &run{uid: pod.UID, started: time.Now(), ip: k.nextIP()}
	k.runs[key] = r
	return r
}

// nextIP goes round the node's range, so that an address is not soon used again.
func (k *Kubelet) nextIP() netip.Addr {
	used := map[netip.Addr]bool{}
	for _, r := range k.runs {
		used[r.ip] = true
	}
	for range 256 {
		if k.lastIP = k.lastIP.Next(); !k.podRange.Contains(k.lastIP) {
			k.lastIP = k.podRange.Addr().Next().Next()
		}
		if !used[k.lastIP] {
			break
		}
	}
	return k.lastIP
}

func (f *Fleet) finishDeletion(ctx context.Context, pod *corev1.Pod) error {
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 && len(pod.Finalizers) > 0 {
		return nil
	}
	options := metav1.NewDeleteOptions(0)
	options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
	return ignoreNotFound(f.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options))
}

// podGone forgets a pod, or puts it back if it mirrors a static pod.
func (f *Fleet) podGone(ctx context.Context, key string) error {
	var mirror *corev1.Pod
	f.mu.Lock()
	for _, k := range f.kubelets {
		delete(k.runs, key)
		if s := k.statics[key]; s != nil && k.up {
			mirror = k.mirror(s)
		}
	}
	f.mu.Unlock()
	if mirror == nil {
		return nil
	}
	return f.createMirror(ctx, mirror)
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
