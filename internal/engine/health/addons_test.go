package health

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/cluster"
	ct "github.com/hop-cluster/hop/internal/model/cluster/clustertest"
)

const (
	volumes   = "longhorn.io/v1beta2/volumes"
	databases = "postgresql.cnpg.io/v1/clusters"
	cephWarns = "status: {phase: Ready, ceph: {health: HEALTH_WARN, details: {"
	pgHealthy = "spec: {instances: 2}, status: {phase: Cluster in healthy state, readyInstances: 2, currentPrimary: pg-1, targetPrimary: pg-1}"
)

var embedded = sync.OnceValues(func() (*catalog.Catalog, error) { return catalog.Load(nil) })

// judge has the catalog judge one object, db/pg, whose other fields are given.
func judge(t *testing.T, s *snapshot, judged phase, resource catalog.Resource, fields string) (seen string) {
	t.Helper()
	cat, err := embedded()
	require.NoError(t, err)
	object := ct.Object(t, "{kind: Thing, "+fields+"}")
	object.SetNamespace("db")
	object.SetName("pg")
	for name, gate := range cat.Gates.Addons {
		if rule, ok := gate.Resources[resource]; ok {
			s.addons = []listing{{addon: name, gate: gate, rule: rule, objects: []unstructured.Unstructured{object}}}
		}
	}
	require.Len(t, s.addons, 1)
	for _, problem := range s.addonProblems(judged) {
		seen += problem.Seen
	}
	return seen
}

func TestAddonGates(t *testing.T) {
	for resource, cases := range map[catalog.Resource]map[string]string{
		volumes: {
			"status: {state: attached, robustness: healthy}":  "",
			"status: {state: detached, robustness: unknown}":  "",
			"status: {state: detached}":                       "",
			"status: {state: attached, robustness: degraded}": "is degraded",
			"status: {state: attached, robustness: unknown}":  "is attached, and its robustness is unknown",
			"status: {state: detached, robustness: faulted}":  "is faulted",
			"status: {state: attaching, robustness: healthy}": "is attaching",
			"spec: {}": "is without a status",
		},
		"longhorn.io/v1beta2/replicas": {
			"spec: {nodeID: a, lastHealthyAt: '2026-05-01T11:00:00Z'}, status: {currentState: running}": "has not been seen healthy since a booted",
			"spec: {nodeID: a, lastHealthyAt: '2026-05-01T12:01:00Z'}, status: {currentState: running}": "",
			"spec: {nodeID: a, lastHealthyAt: '2026-05-01T11:00:00Z'}, status: {currentState: stopped}": "",
			"spec: {nodeID: b, lastHealthyAt: '2026-05-01T11:00:00Z'}, status: {currentState: running}": "",
			"spec: {nodeID: a}, status: {currentState: running}":                                        "",
		},
		"ceph.rook.io/v1/cephclusters": {
			"status: {phase: Ready, ceph: {health: HEALTH_OK, lastChecked: '2026-05-01T12:01:00Z'}}":                                       "",
			"status: {phase: Connected, ceph: {health: HEALTH_OK}}":                                                                        "",
			"status: {phase: Ready, ceph: {health: HEALTH_OK, lastChecked: '2026-05-01T11:59:00Z'}}":                                       "has not been checked since the last reboot",
			"status: {phase: Ready, ceph: {health: HEALTH_WARN, details: {PG_DEGRADED: {}, OSD_DOWN: {}}}}":                                "reports HEALTH_WARN (OSD_DOWN, PG_DEGRADED)",
			cephWarns + "OSDMAP_FLAGS: {message: noout flag(s) set}}}}":                                                                    "",
			cephWarns + "OSDMAP_FLAGS: {message: noout flag(s) set}}, lastChecked: '2026-05-01T11:59:00Z'}}":                               "has not been checked since the last reboot",
			cephWarns + "AUTH_INSECURE_CLIENT_KEY_TYPE: {}, AUTH_INSECURE_KEYS_ALLOWED: {}, OSDMAP_FLAGS: {message: noout flag(s) set}}}}": "",
			cephWarns + "AUTH_INSECURE_CLIENT_KEY_TYPE: {}, OSD_DOWN: {}}}}":                                                               "reports HEALTH_WARN (AUTH_INSECURE_CLIENT_KEY_TYPE, OSD_DOWN)",
			"status: {phase: Ready, ceph: {health: HEALTH_ERR, details: {AUTH_INSECURE_SERVICE_KEY_TYPE: {}}}}":                            "reports HEALTH_ERR (AUTH_INSECURE_SERVICE_KEY_TYPE)",
			cephWarns + "OSDMAP_FLAGS: {message: 'noout,norecover flag(s) set'}}}}":                                                        "reports HEALTH_WARN (OSDMAP_FLAGS)",
			cephWarns + "OSDMAP_FLAGS: {message: noout flag(s) set}, OSD_DOWN: {}}}}":                                                      "reports HEALTH_WARN (OSDMAP_FLAGS, OSD_DOWN)",
			cephWarns + "}}}":              "reports HEALTH_WARN",
			"status: {phase: Ready}":       "reports no health",
			"status: {phase: Progressing}": "is in phase Progressing",
		},
		databases: {
			pgHealthy: "",
			"spec: {instances: 2}, status: {readyInstances: 2, currentPrimary: pg-1, targetPrimary: pg-2}": "is switching over",
			"spec: {instances: 2}, status: {readyInstances: 1}":                                            "has 1 of 2 instances ready",
			"spec: {instances: 2}, status: {readyInstances: 2, phase: Upgrading cluster}":                  `is in phase "Upgrading cluster"`,
			"metadata: {annotations: {cnpg.io/hibernation: 'on'}}, spec: {instances: 2}":                   "",
			"status: {}": "cannot be judged by the catalog's cloudnative-pg gate (no such key: spec)",
		},
		"apps/v1/statefulsets": {
			"spec: {replicas: 3}, status: {readyReplicas: 3}": "",
			"spec: {replicas: 3}, status: {readyReplicas: 2}": "has 2 of 3 members unsealed",
			"spec: {replicas: 1}, status: {}":                 "has 0 of 1 members unsealed",
		},
		"argoproj.io/v1alpha1/applications": {
			"status: {health: {status: Healthy}, sync: {status: OutOfSync}}": "",
			"status: {health: {status: Suspended}}":                          "",
			"status: {health: {status: Progressing}}":                        "is Progressing",
			"spec: {}": "is Unknown",
		},
		"kustomize.toolkit.fluxcd.io/v1/kustomizations": {
			"metadata: {generation: 2}, status: {observedGeneration: 2, conditions: [{type: Ready, status: 'True'}]}": "",
			"metadata: {generation: 3}, status: {observedGeneration: 2, conditions: [{type: Ready, status: 'True'}]}": "has not been reconciled since it changed",
			"spec: {suspend: true}": "",
			"spec: {}":              "has not been reconciled",
		},
		"helm.toolkit.fluxcd.io/v2/helmreleases": {
			"status: {conditions: [{type: Ready, status: 'False', reason: UpgradeFailed, message: secret}]}": "is not ready (UpgradeFailed)",
		},
	} {
		for fields, want := range cases {
			s := healthy(ct.Pod("db/pg-1", "a", ct.Instance), ct.Pod("db/pg-2", "b", ct.Instance))
			assert.Equal(t, want, judge(t, s, betweenSteps, resource, fields), "%s: %s", resource, fields)
		}
	}
}

func TestSingleNodeCannotHoldMoreReplicas(t *testing.T) {
	s := healthy()
	s.nodes = s.nodes[:1]
	assert.Empty(t, judge(t, s, betweenSteps, volumes, "status: {state: attached, robustness: degraded}"))
}

func TestDatabaseCountFromBeforeTheBoot(t *testing.T) {
	s := healthy(ct.Pod("db/pg-1", "a", ct.Instance, started(-time.Hour)), ct.Pod("db/pg-2", "b", ct.Instance), ct.Pod("db/other-1", "b", ct.Instance))
	assert.Equal(t, "has 1 of 2 instances ready", judge(t, s, betweenSteps, databases, pgHealthy))
}

func TestDatabaseBetweenDrainAndReboot(t *testing.T) {
	const switching = "spec: {instances: 2}, status: {currentPrimary: pg-1, targetPrimary: pg-2}"
	heir := ct.Pod("db/pg-2", "b", ct.Instance)
	for name, test := range map[string]struct {
		pods         []corev1.Pod
		fields, want string
	}{
		"whole again":              {[]corev1.Pod{heir, ct.Pod("db/pg-1", "c", ct.Instance)}, pgHealthy, ""},
		"starting elsewhere":       {[]corev1.Pod{heir, ct.Pod("db/pg-1", "c", ct.Instance, ct.Unready)}, pgHealthy, "has 1 of 2 instances ready"},
		"not made again yet":       {[]corev1.Pod{heir}, pgHealthy, "has 1 of 2 instances ready"},
		"waiting for its node":     {[]corev1.Pod{heir, ct.Pod("db/pg-1", "", ct.Instance, ct.Unschedulable)}, pgHealthy, ""},
		"still switching over":     {[]corev1.Pod{heir, ct.Pod("db/pg-1", "", ct.Instance, ct.Unschedulable)}, switching, "is switching over"},
		"the node was not drained": {[]corev1.Pod{heir, ct.Pod("db/pg-1", "a", ct.Instance)}, pgHealthy, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := healthy(test.pods...)
			s.drained = "a"
			assert.Equal(t, test.want, judge(t, s, afterDrain, databases, test.fields))
		})
	}
}

func TestABaselineCoversOnlyWhatWasWrong(t *testing.T) {
	const (
		ceph    = "ceph.rook.io/v1/cephclusters"
		noApp   = "POOL_APP_NOT_ENABLED: {message: 1 pool(s) do not have an application enabled}"
		oneDown = cephWarns + "OSD_DOWN: {message: 1 osds down}}}}"
		twoDown = cephWarns + "OSD_DOWN: {message: 2 osds down}}}}"
	)
	for name, c := range map[string]struct {
		resource      catalog.Resource
		before, after string
		covered       bool
	}{
		"the same warning":         {ceph, cephWarns + noApp + "}}}", cephWarns + noApp + "}}}", true},
		"one warning of two":       {ceph, cephWarns + noApp + ", RECENT_CRASH: {}}}}", cephWarns + noApp + "}}}", true},
		"a harmless one beside it": {ceph, cephWarns + noApp + "}}}", cephWarns + noApp + ", OSDMAP_FLAGS: {message: noout flag(s) set}}}}", true},
		"another warning":          {ceph, cephWarns + noApp + "}}}", cephWarns + noApp + ", PG_DEGRADED: {}}}}", false},
		"an error":                 {ceph, cephWarns + noApp + "}}}", "status: {phase: Ready, ceph: {health: HEALTH_ERR, details: {" + noApp + "}}}", false},
		"news from before a boot":  {ceph, cephWarns + noApp + "}}}", cephWarns + noApp + "}, lastChecked: '2026-05-01T11:59:00Z'}}", false},
		"one more OSD down":        {ceph, oneDown, twoDown, false},
		"one OSD back":             {ceph, twoDown, oneDown, true},
		"a volume that faults":     {volumes, "status: {state: attached, robustness: degraded}", "status: {state: attached, robustness: faulted}", false},
		"a volume that recovers":   {volumes, "status: {state: attached, robustness: faulted}", "status: {state: attached, robustness: degraded}", true},
		"one more Vault sealed":    {"apps/v1/statefulsets", "spec: {replicas: 3}, status: {readyReplicas: 2}", "spec: {replicas: 3}, status: {readyReplicas: 1}", false},
		"an Application degrades":  {"argoproj.io/v1alpha1/applications", "status: {health: {status: Progressing}}", "status: {health: {status: Degraded}}", false},
		"a database switches over": {databases, "spec: {instances: 2}", "spec: {instances: 2}, status: {currentPrimary: pg-1, targetPrimary: pg-2}", false},
	} {
		problems := func(fields string) []cluster.Problem {
			s := healthy()
			require.NotContains(t, judge(t, s, betweenSteps, c.resource, fields), "cannot be judged", name)
			return s.addonProblems(betweenSteps)
		}
		require.NotEmpty(t, problems(c.after), name)
		assert.Equal(t, c.covered, blockingProblems(problems(c.after), keys(problems(c.before))) == nil, name)
	}
}

func TestStorageThatCannotBeListedIsNotHealthy(t *testing.T) {
	s := healthy()
	s.addons = []listing{{addon: "longhorn", gate: catalog.Gate{Storage: true}, resource: volumes, err: errors.New("forbidden")}}
	assert.Equal(t, []cluster.Problem{{
		Key: "longhorn/" + volumes, Area: cluster.AreaStorage, Subject: volumes, Seen: "cannot be listed (forbidden)",
	}}, s.problems())
}

func TestOverlayWithABadGate(t *testing.T) {
	for rule, want := range map[string]string{
		`apps/v1/deployments: {problem: "object.spec +"}`: "line 1: gates.addons.mine.resources.apps/v1/deployments.problem: CEL at 1:14: Syntax error",
		`apps/v1/deployments: {problem: "size(pods)"}`:    "the CEL yields int, and must yield string",
		`Deployment: {problem: "''"}`:                     `"Deployment" is no resource: write it as in apps/v1/statefulsets`,
	} {
		_, err := catalog.Load([]byte("gates: {addons: {mine: {resources: {" + rule + "}}}}"))
		assert.ErrorContains(t, err, want)
	}
}
