package health

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/hop-cluster/hop/internal/client/kube"
	"github.com/hop-cluster/hop/internal/model/catalog"
)

// apiTimeout bounds the reading of one add-on's API, whose pod may be on the very node that is down.
const apiTimeout = 15 * time.Second

// readAPIs lists what add-ons keep outside Kubernetes. One that does not answer is evidence, and no error.
func (g Gates) readAPIs(ctx context.Context, judged phase) (listings []listing, err error) {
	gates := g.Catalog.Gates.Addons
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		api := gates[name].API
		rule := catalog.GateRule{Causes: api.Causes, Problem: api.Problem}
		if judged(rule).IsZero() {
			continue
		}
		services, err := kube.List[corev1.Service](ctx, g.Kube.Core.CoreV1().Services("").List, metav1.ListOptions{LabelSelector: api.Selector})
		if kube.Denied(err) && g.SkipForbidden {
			listings = append(listings, listing{addon: name, err: err})
		} else if err != nil {
			return nil, err
		}
		for _, service := range services {
			if slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == api.Port }) {
				l := listing{addon: name, gate: gates[name], rule: rule, service: "the volumes of Service " + service.Namespace + "/" + service.Name}
				l.objects, l.err = g.readAPI(ctx, service, api)
				listings = append(listings, l)
			}
		}
	}
	return listings, nil
}

func (g Gates) readAPI(ctx context.Context, service corev1.Service, api catalog.GateAPI) (objects []unstructured.Unstructured, err error) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	query := map[string]string{}
	maps.Copy(query, api.Query)
	for {
		text, err := g.Kube.Core.CoreV1().Services(service.Namespace).ProxyGet("", service.Name, fmt.Sprint(api.Port), api.Path, query).DoRaw(ctx)
		if err != nil {
			return nil, err
		}
		var page map[string]json.RawMessage
		if api.Items != "" && json.Unmarshal(text, &page) == nil {
			text = page[api.Items]
		}
		var items []map[string]any
		if json.Unmarshal(text, &items) != nil {
			return nil, fmt.Errorf("%s answers with no list", api.Path)
		}
		for _, item := range items {
			objects = append(objects, unstructured.Unstructured{Object: item})
		}
		next := strings.Trim(string(page[api.NextPage]), `"`)
		if next == "" || next == "null" {
			return objects, nil
		}
		query[api.PageParameter] = next
	}
}
