package lab

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/tests/lab/workloads"
)

var workloadKinds = map[string]func([]byte) (workloads.Installable, error){
	"App":            decodeWorkload[workloads.App],
	"ArgoCD":         decodeWorkload[workloads.ArgoCD],
	"Flux":           decodeWorkload[workloads.Flux],
	"Kyverno":        decodeWorkload[workloads.Kyverno],
	"LocalVolume":    decodeWorkload[workloads.LocalVolume],
	"Longhorn":       decodeWorkload[workloads.Longhorn],
	"LonghornVolume": decodeWorkload[workloads.LonghornVolume],
	"MetricsServer":  decodeWorkload[workloads.MetricsServer],
	"Postgres":       decodeWorkload[workloads.Postgres],
	"Rook":           decodeWorkload[workloads.Rook],
	"Vault":          decodeWorkload[workloads.Vault],
}

// decodeWorkload goes through JSON, which matches field names whatever their case.
func decodeWorkload[T workloads.Installable](fields []byte) (workloads.Installable, error) {
	var thing T
	decoder := json.NewDecoder(bytes.NewReader(fields))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&thing)
	return thing, err
}

func readWorkload(entry map[string]any) (workloads.Installable, error) {
	kind, _ := entry["kind"].(string)
	decode, known := workloadKinds[kind]
	if !known {
		return nil, fmt.Errorf("kind %q is not one of %s", kind, strings.Join(slices.Sorted(maps.Keys(workloadKinds)), ", "))
	}
	entry = maps.Clone(entry)
	delete(entry, "kind")
	fields, err := json.Marshal(entry)
	if err != nil {
		return nil, err
	}
	return decode(fields)
}

func (l *Lab) installWorkloads(ctx context.Context) error {
	if len(l.Scenario.Workloads)+len(l.Scenario.Manifests) == 0 {
		return nil
	}
	var things []workloads.Installable
	for i, entry := range l.Scenario.Workloads {
		thing, err := readWorkload(entry)
		if err != nil {
			return fmt.Errorf("workloads[%d]: %w", i, err)
		}
		things = append(things, thing)
	}
	if err := l.Workloads.Install(ctx, things...); err != nil {
		return err
	}
	for _, path := range l.Scenario.Manifests {
		manifest, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := l.Plane.Apply(ctx, manifest); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	return l.Workloads.Settle(ctx)
}
