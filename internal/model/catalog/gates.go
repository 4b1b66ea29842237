package catalog

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/hop-cluster/hop/internal/model/expr"
)

// Gates is how add-ons say that they are healthy, and how they behave in a drain.
type Gates struct {
	Addons  map[string]Gate   `yaml:"addons"`
	Budgets map[string]Budget `yaml:"budgets"`
}

// Gate applies to any cluster that has objects of its resources.
type Gate struct {
	Source string `yaml:"source"`
	// Storage must be healthy before a hop. Anything else that is unhealthy by then is only a warning.
	Storage bool `yaml:"storage"`
	// Advice is the operator's next step.
	Advice    string                `yaml:"advice"`
	Resources map[Resource]GateRule `yaml:"resources"`
	API       GateAPI               `yaml:"api"`
	// Drivers are how the names of the CSI drivers end whose volumes the gate watches.
	Drivers []string `yaml:"drivers"`
}

// GateAPI is a list that an add-on serves itself, and that is read through the API server's proxy.
type GateAPI struct {
	// Selector finds the Service. The gate applies to any cluster that has one with this Port.
	Selector string `yaml:"selector"`
	Port     int32  `yaml:"port"`
	Path     string `yaml:"path"`
	// Query is that of the first page.
	Query map[string]string `yaml:"query"`
	// Items is the field that holds the list, unless the answer is the list itself.
	Items string `yaml:"items"`
	// NextPage is the field that leads on, and PageParameter where its value goes in the next query.
	NextPage      string `yaml:"nextPage"`
	PageParameter string `yaml:"pageParameter"`
	// Name, Problem and Causes see one item as `object`.
	Causes  expr.Expression[[]string] `yaml:"causes"`
	Name    expr.Expression[string]   `yaml:"name"`
	Problem expr.Expression[string]   `yaml:"problem"`
}

// GateRule judges each object of a resource.
type GateRule struct {
	Selector string `yaml:"selector"`
	// Problem completes "it …", or is empty for a healthy object.
	Problem expr.Expression[string] `yaml:"problem"`
	// Causes names each thing that is wrong with an object that has a problem. A waiver covers only those that it saw.
	// Without it, any change in the words of the problem is a new one.
	Causes expr.Expression[[]string] `yaml:"causes"`
	// AfterDrain is the same between a node's drain and its reboot.
	AfterDrain expr.Expression[string] `yaml:"afterDrain"`
	// Keep names the pods that must not be evicted yet, whatever their budgets say.
	Keep expr.Expression[[]string] `yaml:"keep"`
}

// Budget is a kind of disruption budget that its add-on releases, so that its figures say nothing about a drain.
type Budget struct {
	Source  string                `yaml:"source"`
	Matches expr.Expression[bool] `yaml:"matches"`
	// Related lists the resources that Blocks and Waits read.
	Related []Resource `yaml:"related"`
	// Blocks says in a sentence why the budget will never be released on a node, or is empty.
	Blocks expr.Expression[string] `yaml:"blocks"`
	// Waits is the same for a cause that may pass, as in the middle of a hop. It is only a warning.
	Waits expr.Expression[string] `yaml:"waits"`
	// Advice is the first half of the operator's next step; rollout.deleteBehind is the other.
	Advice string `yaml:"advice"`
	// ProtectsData leaves that other half out.
	ProtectsData bool `yaml:"protectsData"`
}

// Resource is an API version and a plural, as in "apps/v1/statefulsets".
type Resource string

// UnmarshalText rejects what the API server would answer with "not found", which reads as an absent add-on.
func (r *Resource) UnmarshalText(text []byte) error {
	*r = Resource(text)
	if kind := r.Kind(); !strings.HasPrefix(kind.Version, "v") || kind.Resource == "" || kind.Resource != strings.ToLower(kind.Resource) {
		return fmt.Errorf("%q is no resource: write it as in apps/v1/statefulsets", text)
	}
	return nil
}

// Kind is the resource as a client names it.
func (r Resource) Kind() schema.GroupVersionResource {
	cut := strings.LastIndex(string(r), "/")
	version, _ := schema.ParseGroupVersion(string(r[:max(cut, 0)]))
	return version.WithResource(string(r[cut+1:]))
}
