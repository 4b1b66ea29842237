package charthop_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/hop-cluster/hop/internal/hops/charthop"
	"github.com/hop-cluster/hop/tests/lab/kubelet"
)

func TestWhatAChartWouldDelete(t *testing.T) {
	r := start(t, "workers: 0")
	for name, run := range map[string]func(*testing.T, *rig){
		"a CRD": lossOfACRD, "volumes": lossOfVolumes, "other holders of data": lossOfOthers, "in a rollback": lossInARollback,
	} {
		t.Run(name, func(t *testing.T) { run(t, r) })
	}
}

func templatedCRD(group, properties string) string {
	return fmt.Sprintf(`
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: notes.%s}
spec:
  group: %[1]s
  scope: Namespaced
  names: {kind: Note, plural: notes}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%s}}}}}}]`,
		group, properties)
}

// claim is bound to a volume that does not exist, which is all that a preview asks.
func claim(metadata string) string {
	return "\n---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {" + metadata + "}, " +
		"spec: {accessModes: [ReadWriteOnce], volumeName: some, resources: {requests: {storage: 5Gi}}}}"
}

func statefulSet(name string, replicas int, policy string) string {
	return fmt.Sprintf(`
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: %s}
spec:
  replicas: %d
  persistentVolumeClaimRetentionPolicy: {%s}
  selector: {matchLabels: {app: %[1]s}}
  template: {metadata: {labels: {app: %[1]s}}, spec: {nodeSelector: {nowhere: "true"}, containers: [{name: a, image: registry.example/a}]}}
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], volumeName: some, resources: {requests: {storage: 5Gi}}}}]`,
		name, replicas, policy)
}

func lossOfACRD(t *testing.T, r *rig) {
	r.installEdited(t, r.edited(t, "diary", "1.2.0", withTemplate(templatedCRD("diary.example", "text: {type: string}, tag: {type: string}")+
		"\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: spare}, data: {a: b}}")))
	without := r.addon(t, "diary", "1.3.0", "")
	r.preview(t, without).passes("- CustomResourceDefinition notes.diary.example", "- ConfigMap spare").omits("data-loss")

	for _, name := range []string{"one", "two"} {
		r.create(t, "{apiVersion: diary.example/v1, kind: Note, metadata: {name: "+name+", namespace: default}, spec: {text: a, tag: b}}")
	}
	r.session.Kube.Mapper.Reset()
	r.apply(t, without).fails("block   [data-loss] CustomResourceDefinition notes.diary.example: " +
		"Helm would delete it, and with it 2 objects (Note default/one, Note default/two).")
	r.preview(t, r.edited(t, "diary", "1.1.0", withTemplate(templatedCRD("diary.example", "text: {type: string}")))).
		fails("[data-loss] CustomResourceDefinition notes.diary.example: Helm would give it a schema that drops spec.tag from 2 stored objects.")

	r.patch(t, crdsPath+"notes.diary.example", "metadata: {annotations: {helm.sh/resource-policy: keep}}")
	r.apply(t, without).passes()
	notes, err := r.session.Kube.Named(t.Context(), "notes.diary.example", "")
	require.NoError(t, err)
	assert.Len(t, notes, 2)
}

func lossOfVolumes(t *testing.T, r *rig) {
	const password = "\n---\n{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {admin-password: %s}}"
	parts := map[string]string{
		"files": claim("name: files"), "owner": statefulSet("owner", 1, "whenDeleted: Delete"),
		"keeper": statefulSet("keeper", 1, ""), "scaler": statefulSet("scaler", 1, "whenScaled: Delete"),
		"login": fmt.Sprintf(password, "first"),
	}
	chart := func(at, part, text string) charthop.Hop {
		var manifest strings.Builder
		for name, usual := range parts {
			if name == part {
				usual = text
			}
			manifest.WriteString(usual)
		}
		return r.edited(t, "store", at, withTemplate(manifest.String()))
	}
	r.installEdited(t, chart("1.2.0", "", ""))

	for want, change := range map[string][2]string{
		"PersistentVolumeClaim store-system/files: Helm would delete it, and with it 1 volume claim of 5Gi (store-system/files).": {"files", ""},
		"PersistentVolumeClaim store-system/files: It is a hook of the chart":                                                     {"files", claim("name: files, annotations: {helm.sh/hook: pre-upgrade}")},
		"StatefulSet store-system/owner: Helm would delete it, and with it 1 volume claim of 5Gi (store-system/data-owner-0).":    {"owner", ""},
		"StatefulSet store-system/keeper: Helm would replace it by one that starts with empty volumes":                            {"keeper", statefulSet("renamed", 1, "")},
		"StatefulSet store-system/scaler: Helm would scale it down to 0, which deletes 1 volume claim":                            {"scaler", statefulSet("scaler", 0, "whenScaled: Delete")},
		"Secret store-system/login: Helm would replace its admin-password by a new random value":                                  {"login", fmt.Sprintf(password, "'{{ randAlphaNum 16 }}'")},
	} {
		r.preview(t, chart("1.3.0", change[0], change[1])).fails("[data-loss] " + want)
	}
	r.preview(t, chart("1.3.0", "keeper", "")).passes("- StatefulSet keeper").omits("data-loss")
}

func lossOfOthers(t *testing.T, r *rig) {
	r.define(t, "ceph.rook.io", "CephBlockPool", "cephblockpools", "v1")
	r.session.Kube.Mapper.Reset()
	r.installEdited(t, r.edited(t, "mixed", "1.2.0", withTemplate(`
{apiVersion: v1, kind: Namespace, metadata: {name: tenants}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: vacant}}
---
{apiVersion: v1, kind: Secret, metadata: {name: state}, stringData: {given: a}}
---
{apiVersion: v1, kind: Secret, metadata: {name: plain}, stringData: {given: a}}
---
{apiVersion: ceph.rook.io/v1, kind: CephBlockPool, metadata: {name: pool}}`)))
	r.create(t, claim("name: theirs, namespace: tenants"))
	r.patch(t, "/api/v1/namespaces/mixed-system/secrets/state", "stringData: {unseal: b}")

	r.preview(t, r.addon(t, "mixed", "1.3.0", "")).fails(
		"[data-loss] Namespace tenants: Helm would delete it, and with it 1 object (PersistentVolumeClaim tenants/theirs).",
		"[data-loss] Secret mixed-system/state: Helm would delete it, and with it 1 key that the chart did not write (unseal).",
		"[data-loss] CephBlockPool mixed-system/pool: Helm would delete it, and with it every volume in that pool.",
	).omits("[data-loss] Namespace vacant", "[data-loss] Secret mixed-system/plain")
}

func lossInARollback(t *testing.T, r *rig) {
	r.install(t, "mover", "1.2.0", "")
	defer r.Fleet.AddRule(kubelet.Rule{Image: "mover:v1.3.0", NeverReady: true})()
	r.apply(t, r.edited(t, "mover", "1.3.0", withTemplate(claim("name: moved"))), impatient).
		fails("It was not rolled back: revision 1 has no PersistentVolumeClaim mover-system/moved, so Helm would delete it")
	assert.Equal(t, []string{"1.3.0 deployed"}, r.history(t, "mover-system", "mover", 1))

	back := r.addon(t, "mover", "1.2.0", "")
	r.apply(t, back).fails("This is a rollback", "block   [data-loss] PersistentVolumeClaim mover-system/moved")
	r.apply(t, back, waive("data-loss", "mover", "1.2.0")).passes()
}
