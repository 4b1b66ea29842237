package referee_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/tests/lab/referee"
)

func said(r *referee.Referee) (messages []string) {
	for _, objection := range r.Objections() {
		messages = append(messages, objection.String())
	}
	return messages
}

func TestTakingNodesDown(t *testing.T) {
	three := []string{"cp-1", "cp-2", "cp-3"}
	for name, c := range map[string]struct {
		controlPlanes []string
		run           func(*referee.Referee)
		want          []string
	}{
		"a lone control plane": {three[:1], func(r *referee.Referee) { r.TakenDown("cp-1") }, nil},
		"one of two": {three[:2], func(r *referee.Referee) { r.TakenDown("cp-1") },
			[]string{"[quorum] cp-1 was taken down, leaving 1 of 2 etcd members; quorum needs 2"}},
		"one after another": {three, func(r *referee.Referee) {
			r.TakenDown("cp-1")
			r.Member("cp-1", true)
			r.Back("cp-1")
			r.TakenDown("cp-2")
		}, nil},
		"while another is off": {three, func(r *referee.Referee) {
			r.Member("cp-3", false)
			r.TakenDown("cp-1")
		}, []string{"[quorum] cp-1 was taken down, leaving 1 of 3 etcd members; quorum needs 2"}},
		"another dies meanwhile": {three, func(r *referee.Referee) {
			r.TakenDown("cp-1")
			r.Member("cp-3", false)
		}, nil},
		"the member that is down already": {three, func(r *referee.Referee) {
			r.Member("cp-3", false)
			r.TakenDown("cp-3")
		}, nil},
		"two of five": {append(three, "cp-4", "cp-5"), func(r *referee.Referee) {
			r.TakenDown("cp-1")
			r.TakenDown("cp-2")
		}, []string{"[unavailable] control planes cp-1, cp-2 were down together"}},
		"workers up to the limit": {three, func(r *referee.Referee) {
			r.TakenDown("worker-1")
			r.TakenDown("worker-2")
			r.TakenDown("worker-2")
			r.TakenDown("worker-3")
		}, []string{"[unavailable] worker-1, worker-2, worker-3 were down together; the limit is 2"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := referee.New(c.controlPlanes, 2)
			c.run(r)
			assert.Equal(t, c.want, said(r))
		})
	}
}

func TestSkew(t *testing.T) {
	type move struct {
		node, component string
		minor           uint64
	}
	const api, scheduler, kubelet = "kube-apiserver", "kube-scheduler", "kubelet"
	start := []move{{"cp-1", api, 34}, {"cp-2", api, 34}, {"cp-1", scheduler, 34}, {"worker-1", kubelet, 34}}
	for name, c := range map[string]struct {
		moves []move
		want  []string
	}{
		"in order":                          {[]move{{"cp-1", api, 35}, {"cp-2", api, 35}, {"cp-1", scheduler, 35}, {"worker-1", kubelet, 35}}, nil},
		"put back":                          {[]move{{"cp-1", api, 35}, {"cp-1", api, 34}}, nil},
		"a gap that was there, and narrows": {[]move{{"worker-2", kubelet, 29}, {"worker-2", kubelet, 30}}, nil},
		"ahead of one API server": {[]move{{"cp-1", api, 35}, {"cp-1", scheduler, 35}},
			[]string{"[skew] kube-scheduler on cp-1 went to 1.35 while kube-apiserver on cp-2 runs 1.34"}},
		"a skipped minor": {[]move{{"cp-1", api, 36}}, []string{"[skew] kube-apiserver on cp-1 skipped from 1.34 to 1.36"}},
		"a kubelet left behind": {[]move{{"worker-2", kubelet, 31}, {"cp-1", api, 35}},
			[]string{"[skew] kube-apiserver on cp-1 went to 1.35 while kubelet on worker-2 runs 1.31"}},
		"a stale config": {[]move{{"cp-2", api, 33}},
			[]string{"[skew] kube-apiserver on cp-2 went to 1.33 while kube-scheduler on cp-1 runs 1.34"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := referee.New([]string{"cp-1", "cp-2"}, 1)
			for _, m := range append(start, c.moves...) {
				r.Runs(m.node, m.component, m.minor)
			}
			assert.Equal(t, c.want, said(r))
		})
	}
}
