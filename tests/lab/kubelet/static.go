package kubelet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// staticPod is one start of a static pod. A restart makes a new one.
type staticPod struct {
	pod  *corev1.Pod
	hash string
	run
}

func (s *staticPod) restarted(now time.Time) *staticPod {
	next := *s
	next.restart(now)
	return &next
}

func (s *staticPod) mirroredBy(mirror *corev1.Pod) bool {
	return mirror.Annotations[corev1.MirrorPodAnnotationKey] == s.hash
}

// SetStaticPods replaces the node's static pods. Their names lack the node's suffix. One that differs restarts.
func (k *Kubelet) SetStaticPods(pods ...*corev1.Pod) {
	k.change(func() {
		statics := map[string]*staticPod{}
		for _, pod := range pods {
			pod = pod.DeepCopy()
			pod.Namespace = cmp.Or(pod.Namespace, metav1.NamespaceSystem)
			key := podKey(pod) + "-" + k.name
			hash := fmt.Sprintf("%.16x", sha256.Sum256([]byte(pod.String())))
			if statics[key] = k.statics[key]; statics[key] == nil || statics[key].hash != hash {
				statics[key] = &staticPod{pod: pod, hash: hash, run: run{started: time.Now()}}
			}
		}
		k.statics = statics
	})
}

// RestartStaticPods starts the node's static pods anew.
func (k *Kubelet) RestartStaticPods() { k.change(k.restartStatics) }

func (k *Kubelet) restartStatics() {
	for key, s := range k.statics {
		k.statics[key] = s.restarted(time.Now())
	}
}

// OnStaticPod sets the function that hears when a static pod turns ready, and when it stops being so. Calls come
// one at a time from another goroutine, also while the API is down. The mirror pod turns ready afterwards.
func (k *Kubelet) OnStaticPod(notify func(pod *corev1.Pod, ready bool)) {
	k.change(func() { k.onStaticPod = notify })
}

func (f *Fleet) syncStatics(_ context.Context, name string) error {
	k := f.Kubelet(name)
	f.mu.Lock()
	before, notify, now := k.announced, k.onStaticPod, k.readyStatics()
	f.mu.Unlock()

	if notify != nil {
		for key, s := range before {
			if now[key] != s {
				notify(s.pod, false)
			}
		}
		for key, s := range now {
			if before[key] != s {
				notify(s.pod, true)
			}
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	k.announced = now
	for key := range k.statics {
		f.podQueue.Add(key)
	}
	return nil
}

func (k *Kubelet) readyStatics() map[string]*staticPod {
	if !k.up {
		return nil
	}
	statics := maps.Clone(k.statics)
	maps.DeleteFunc(statics, func(_ string, s *staticPod) bool {
		a := k.assess(s.pod, &s.run)
		if a.state == starting {
			k.fleet.staticQueue.AddAfter(k.name, a.wait)
		}
		return a.state != ready
	})
	return statics
}

// RetryMirrorsLate keeps the mirror of a replaced static pod until it changes. A real kubelet that had no API server
// when the new pod started does so for 60 to 90 seconds.
func (f *Fleet) RetryMirrorsLate() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.missed = map[string]string{}
}

func (k *Kubelet) awaitsRetry(mirror *corev1.Pod) bool {
	missed, uid := k.fleet.missed, string(mirror.UID)
	if s := k.statics[podKey(mirror)]; missed == nil || s == nil || s.mirroredBy(mirror) {
		return false
	}
	missed[uid] = cmp.Or(missed[uid], mirror.ResourceVersion)
	return missed[uid] == mirror.ResourceVersion
}

func (k *Kubelet) reportMirror(mirror *corev1.Pod) (remove bool) {
	key := podKey(mirror)
	if k.awaitsRetry(mirror) {
		return false
	}
	if !k.fleet.plane.Serving() {
		// A real kubelet has nobody to tell, and the mirror of a pod that is gone stays Ready.
		k.fleet.podQueue.AddAfter(key, pollInterval)
		return false
	}
	s := k.statics[key]
	if s == nil || !s.mirroredBy(mirror) || mirror.DeletionTimestamp != nil {
		return true
	}
	a := k.assess(s.pod, &s.run)
	if a.state == ready && k.announced[key] != s {
		a.state = starting
	}
	k.setStatus(mirror, &s.run, a)
	return false
}

func (k *Kubelet) mirror(s *staticPod) *corev1.Pod {
	mirror := s.pod.DeepCopy()
	mirror.Name += "-" + k.name
	mirror.Spec.NodeName = k.name
	mirror.Spec.Tolerations = append(mirror.Spec.Tolerations, corev1.Toleration{
		Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute,
	})
	metav1.SetMetaDataAnnotation(&mirror.ObjectMeta, corev1.MirrorPodAnnotationKey, s.hash)
	metav1.SetMetaDataAnnotation(&mirror.ObjectMeta, "kubernetes.io/config.hash", s.hash)
	metav1.SetMetaDataAnnotation(&mirror.ObjectMeta, "kubernetes.io/config.source", "file")
	return mirror
}

func (f *Fleet) createMirror(ctx context.Context, mirror *corev1.Pod) error {
	node, err := f.nodes.Get(mirror.Spec.NodeName)
	if err != nil {
		return err
	}
	mirror.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true),
	}}
	_, err = f.client.CoreV1().Pods(mirror.Namespace).Create(ctx, mirror, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil // The watch will bring it.
	}
	return err
}
