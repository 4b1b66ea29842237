package guard

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/model/catalog"
	"github.com/hop-cluster/hop/internal/model/expr"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/diff"
)

// OtherUpgrader judges the objects from which another program takes its orders.
func OtherUpgrader(name string, rule catalog.Upgrader, orders []unstructured.Unstructured, target version.Version) (findings []Finding) {
	for _, order := range orders {
		finding := Finding{Guard: ForeignOwner, Level: Warn, Subject: diff.Of(&order).String(), Next: rule.Next}
		wants, err := rule.Wants.Eval(expr.Input{Object: order.Object})
		switch wanted, _ := version.Parse(wants); {
		case err != nil || rule.Wants.IsZero():
			finding.Seen = name + " may upgrade nodes too, and could undo the hop."
		case wants == "" || wanted == target:
			continue
		default:
			finding.Level, finding.Seen = Refuse, fmt.Sprintf("%s is set to %s, and would undo the hop.", name, wants)
		}
		findings = append(findings, finding)
	}
	return findings
}
