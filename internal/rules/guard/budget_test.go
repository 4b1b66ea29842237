package guard_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/hop-cluster/hop/internal/model/cluster"
	ct "github.com/hop-cluster/hop/internal/model/cluster/clustertest"
	"github.com/hop-cluster/hop/internal/rules/guard"
)

func budgetOverWeb(name string, edit func(*cluster.Budget)) cluster.Budget {
	var budget cluster.Budget
	budget.Namespace, budget.Name = "shop", name
	budget.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}}
	edit(&budget)
	return budget
}

func budgetMin(available string) []cluster.Budget {
	return []cluster.Budget{budgetOverWeb("web", func(b *cluster.Budget) { b.Spec.MinAvailable = new(intstr.Parse(available)) })}
}

func budgetMax(unavailable string) []cluster.Budget {
	return []cluster.Budget{budgetOverWeb("web", func(b *cluster.Budget) { b.Spec.MaxUnavailable = new(intstr.Parse(unavailable)) })}
}

func workloadLines(findings []guard.Finding) (lines []string) {
	for _, finding := range findings {
		lines = append(lines, string(finding.Level)+" "+finding.String())
	}
	return lines
}

func TestBudgets(t *testing.T) {
	const orDelete = ", or add shop/web to rollout.deleteBehind to stop its pods cleanly."
	one := []corev1.Pod{ct.Pod("shop/web-1", "a")}
	two := []corev1.Pod{ct.Pod("shop/web-1", "a"), ct.Pod("shop/web-2", "b")}
	for name, test := range map[string]struct {
		pods         []corev1.Pod
		budgets      []cluster.Budget
		deleteBehind []string
		want         []string
	}{
		"one to spare":                  {pods: two, budgets: budgetMin("1")},
		"a percentage spared rounds up": {pods: two, budgets: budgetMax("10%")},
		"both on the node, and movable": {pods: []corev1.Pod{ct.Pod("shop/web-1", "a"), ct.Pod("shop/web-2", "a")}, budgets: budgetMin("1")},
		"on another node":               {pods: []corev1.Pod{ct.Pod("shop/web-1", "b")}, budgets: budgetMin("1")},
		"in another namespace":          {pods: []corev1.Pod{ct.Pod("blog/web-1", "a")}, budgets: budgetMin("1")},
		"over a DaemonSet":              {pods: []corev1.Pod{ct.Pod("shop/web-1", "a", ct.OwnedBy("DaemonSet"))}, budgets: budgetMin("1")},
		"over a finished pod":           {pods: []corev1.Pod{ct.Pod("shop/web-1", "a", ct.Finished)}, budgets: budgetMin("1")},
		"named in deleteBehind":         {pods: one, budgets: budgetMin("1"), deleteBehind: []string{"shop/web"}},
		"matched by a pattern":          {pods: one, budgets: budgetMin("1"), deleteBehind: []string{"shop/*"}},
		"missed by a pattern": {pods: one, budgets: budgetMin("1"), deleteBehind: []string{"blog/*"},
			want: []string{"block [drain-blocked] a: shop/web-1 is the only instance behind budget shop/web.\nAdd an instance" + orDelete}},
		"the unready one may go": {pods: []corev1.Pod{ct.Pod("shop/web-1", "a", ct.Unready), ct.Pod("shop/web-2", "b")}, budgets: budgetMin("1")},
		"released by its add-on": {pods: one, budgets: []cluster.Budget{budgetOverWeb("web", func(b *cluster.Budget) {
			b.Spec.MinAvailable, b.Managed = new(intstr.FromInt(1)), true
		})}},
		"unready pods always allowed": {
			pods: []corev1.Pod{ct.Pod("shop/web-1", "a", ct.Unready)},
			budgets: []cluster.Budget{budgetOverWeb("web", func(b *cluster.Budget) {
				b.Spec.MinAvailable, b.Spec.UnhealthyPodEvictionPolicy = new(intstr.FromInt(1)), new(policyv1.AlwaysAllow)
			})},
		},
		"the only instance": {pods: one, budgets: budgetMin("1"), want: []string{
			"block [drain-blocked] a: shop/web-1 is the only instance behind budget shop/web.\nAdd an instance" + orDelete,
		}},
		"none unavailable": {pods: two, budgets: budgetMax("0"), want: []string{
			"block [drain-blocked] a: Budget shop/web needs 2 of its 2 pods, so it can never release shop/web-1.\nLoosen the budget" + orDelete,
		}},
		"a percentage needed rounds up": {pods: two, budgets: budgetMin("51%"), want: []string{
			"block [drain-blocked] a: Budget shop/web needs 2 of its 2 pods, so it can never release shop/web-1.\nLoosen the budget" + orDelete,
		}},
		"two that cannot move": {
			pods:    []corev1.Pod{ct.Pod("shop/web-1", "a", ct.Pinned), ct.Pod("shop/web-2", "a", ct.Pinned), ct.Pod("shop/web-3", "b")},
			budgets: budgetMax("1"),
			want: []string{"block [drain-blocked] a: Budget shop/web spares 1 of its 3 pods, but 2 of shop/web-1, shop/web-2 can come back on no other node.\n" +
				"Loosen the budget" + orDelete},
		},
		"used up by an unhealthy pod": {
			pods: []corev1.Pod{ct.Pod("shop/web-1", "a"), ct.Pod("shop/web-2", "b", ct.Unready)}, budgets: budgetMin("1"),
			want: []string{"warn [drain-blocked] a: Budget shop/web has too little to spare with 1 of 2 pods ready, so the drain will wait at shop/web-1.\n" +
				"Repair the others" + orDelete},
		},
		"two budgets on one pod": {
			pods: two, budgets: append(budgetMin("1"), budgetOverWeb("all", func(b *cluster.Budget) { b.Spec.MinAvailable = new(intstr.FromInt(0)) })),
			want: []string{"block [drain-blocked] a: shop/web-1 is behind budgets shop/web and shop/all, and Kubernetes evicts no pod that has more than one.\n" +
				"Narrow their selectors, or add one of them to rollout.deleteBehind."},
		},
		"the controller cannot count": {
			pods: two,
			budgets: []cluster.Budget{budgetOverWeb("web", func(b *cluster.Budget) {
				b.Spec.MaxUnavailable = new(intstr.FromInt(1))
				b.Status.Conditions = []metav1.Condition{{Type: "DisruptionAllowed", Reason: "SyncFailed", Message: "no scale subresource"}}
			})},
			want: []string{"block [drain-blocked] a: Kubernetes cannot work out budget shop/web (no scale subresource), so it can never release shop/web-1.\n" +
				"Fix the budget" + orDelete},
		},
	} {
		t.Run(name, func(t *testing.T) {
			placement := cluster.NewPlacement(ct.Nodes("a", "b"), test.pods, nil)
			assert.Equal(t, test.want, workloadLines(guard.Budgets(placement, test.budgets, test.deleteBehind, "a")))
		})
	}
}

func TestDeleteBehindNamesNoBudget(t *testing.T) {
	assert.Equal(t,
		[]string{"warn [drain-blocked] rollout.deleteBehind names shop/wbe, and there is no such budget.\nRemove it, unless you meant shop/web."},
		workloadLines(guard.DeleteBehind(budgetMin("1"), []string{"shop/web", "shop/wbe"})))
}

func TestDeleteBehindPatterns(t *testing.T) {
	budget := func(namespace, name string, protectsData bool) cluster.Budget {
		return budgetOverWeb(name, func(b *cluster.Budget) { b.Namespace, b.ProtectsData = namespace, protectsData })
	}
	budgets := []cluster.Budget{budget("db", "wiki", false), budget("db", "wiki-primary", false), budget("storage", "osd", true)}
	const blocks = "block [data-loss] storage/osd: A pattern in rollout.deleteBehind matches this budget, " +
		"which keeps a drain from taking the last copy of some data.\nNarrow the pattern."
	for name, test := range map[string]struct{ deleteBehind, want []string }{
		"a namespace":                    {deleteBehind: []string{"db/*"}},
		"a suffix in any namespace":      {deleteBehind: []string{"*/*-primary"}},
		"storage, by its name":           {deleteBehind: []string{"storage/osd"}},
		"storage, by name and a pattern": {deleteBehind: []string{"*/*", "storage/osd"}},
		"storage, by its namespace":      {[]string{"db/*", "storage/*"}, []string{blocks}},
		"storage, by one letter":         {[]string{"storage/os?"}, []string{blocks}},
		"everything":                     {[]string{"*/*"}, []string{blocks}},
		"nothing":                        {[]string{"monitoring/*"}, []string{"warn [drain-blocked] rollout.deleteBehind names monitoring/*, and there is no such budget.\nRemove it."}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, test.want, workloadLines(guard.DeleteBehind(budgets, test.deleteBehind)))
		})
	}
}
