package drain

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestADrainWaitsForALeader(t *testing.T) {
	start := time.Now()
	at := func(second int) time.Time { return start.Add(time.Duration(second) * time.Second) }
	type look struct {
		now, acquired, renewed int
		decided                bool
	}
	for name, looks := range map[string][]look{
		"a leader at work":             {{0, -500, -1, true}},
		"a restart":                    {{0, -500, -20, false}, {9, 9, 9, false}, {11, 9, 11, false}, {13, 9, 13, true}},
		"a clock that is ahead":        {{0, -500, -90, false}, {2, -500, -88, true}},
		"no candidate":                 {{0, -500, -20, false}, {29, -500, -20, false}, {31, -500, -20, true}},
		"an election turned off since": {{0, -9000, -8000, true}},
	} {
		var e election
		for _, l := range looks {
			lease := coordinationv1.LeaseSpec{
				AcquireTime: new(metav1.NewMicroTime(at(l.acquired))), RenewTime: new(metav1.NewMicroTime(at(l.renewed))), LeaseDurationSeconds: new(int32(15)),
			}
			assert.Equal(t, l.decided, e.decided(lease, at(l.now)), "%s, at %d s", name, l.now)
		}
	}
}
