package machineconfig

import (
	"encoding/json"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
)

// WithPod is the config with one more static pod. Talos 1.14 takes these beside its own documents for them.
func (c *Config) WithPod(pod corev1.Pod) (*Config, error) {
	encoded, err := json.Marshal(pod)
	if err != nil {
		return nil, err
	}
	return c.patchedBy(`{"machine": {"pods": [%s]}}`, encoded)
}

// WithoutPod is the config without the static pod of a name. It is c itself if that has none.
func (c *Config) WithoutPod(name string) (*Config, error) {
	pods := items(c.node(legacy("machine", "pods")))
	switch i := slices.IndexFunc(pods, func(pod *yaml.Node) bool { return text(pod, "metadata", "name") == name }); {
	case i < 0:
		return c, nil
	case len(pods) == 1:
		return c.patchedBy(`[{"op": "remove", "path": "/machine/pods"}]`)
	default:
		return c.patchedBy(`[{"op": "remove", "path": "/machine/pods/%d"}]`, i)
	}
}

func (c *Config) patchedBy(format string, args ...any) (*Config, error) {
	patch, err := ParsePatch("a static pod", fmt.Appendf(nil, format, args...))
	if err != nil {
		return nil, err
	}
	return c.Patched([]Patch{patch})
}
