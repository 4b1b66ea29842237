package command

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/client/checkout"
	"github.com/hop-cluster/hop/internal/client/gitops"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/talos/machineconfig"
)

// everyNode stands in the place of a node's name for a patch that is for all of them.
const everyNode = "*"

// fleet finds the nodes that a Talos file of a pull request is for.
type fleet struct {
	*cluster.Cluster
	// live holds the configs of the nodes that answer.
	live map[string]*machineconfig.Config
	// repository lists its files.
	repository []string
}

func newFleet(now *cluster.Cluster, repository []string) fleet {
	f := fleet{now, map[string]*machineconfig.Config{}, repository}
	for _, node := range now.Nodes {
		// The hop reports a config that it cannot read.
		if config, err := machineconfig.Parse(node.Config); err == nil && node.Unreachable == "" {
			f.live[node.Name] = config
		}
	}
	return f
}

// closeness is how narrowly a file is aimed. The closer one wins, or is laid on later.
type closeness int

const (
	forAll closeness = iota
	forRole
	forNode
	byFlag
)

// placement names a file's nodes. why completes "it is for".
type placement struct {
	nodes     []string
	closeness closeness
	why       string
}

var (
	controlPlaneWord = regexp.MustCompile(`(?i)(^|/|[-_])(control[-_]?planes?|masters?)($|[-_./])`)
	workerWord       = regexp.MustCompile(`(?i)(^|/|[-_])workers?($|[-_./])`)
	// controlPlaneField matches what only a control plane takes.
	controlPlaneField = regexp.MustCompile(`(?m)(^ +|[{ ]|/cluster/)(etcd|apiServer|controllerManager|scheduler)[:/]|^kind: (Kube(APIServer|ControllerManager|Scheduler)|Etcd)`)
	nodeFolder        = regexp.MustCompile(`(^|/)nodes?/`)
	fileEnding        = regexp.MustCompile(`(\.(enc|sops|age|patch|ya?ml|json|j2|tftpl|tmpl))+$`)
)

// keyed lists the nodes that go by a name, an address or a role.
func (f fleet) keyed(key string) (names []string) {
	for _, node := range f.Nodes {
		role := map[bool]string{true: "controlplane", false: "worker"}[node.ControlPlane]
		if short, _, _ := strings.Cut(node.Name, "."); key == everyNode || key == role || key == short || key != "" && node.Is(key) {
			names = append(names, node.Name)
		}
	}
	return names
}

// namedIn finds the node after which a file or one of its folders is named. talhelper puts the cluster's name first.
func (f fleet) namedIn(name string) []string {
	for _, element := range slices.Backward(strings.Split(fileEnding.ReplaceAllString(name, ""), "/")) {
		for more := true; more; _, element, more = strings.Cut(element, "-") {
			if nodes := f.keyed(element); len(nodes) > 0 && !slices.Contains([]string{"controlplane", "worker", ""}, element) {
				return nodes
			}
		}
	}
	return nil
}

// elsewhere names the folder above a file that has a twin for this cluster, in a repository of several clusters.
func (f fleet) elsewhere(file gitops.MachineFile) string {
	if !file.InRepository || file.Given || f.namedIn(file.Name) != nil {
		return ""
	}
	elements := strings.Split(file.Name, "/")
	for i, element := range elements[:len(elements)-1] {
		above := strings.TrimPrefix(path.Join(elements[:i]...)+"/", "/")
		ours, alike := map[string]bool{}, map[string]bool{}
		for _, other := range f.repository {
			if rest, below := strings.CutPrefix(other, above); below && strings.Contains(rest, "/") {
				sibling, inside, _ := strings.Cut(rest, "/")
				ours[sibling] = ours[sibling] || sibling == f.Name || f.namedIn(inside) != nil
				alike[sibling] = alike[sibling] || checkout.Within(inside, elements[i+1])
			}
		}
		for sibling := range alike {
			if alike[sibling] && ours[sibling] && !ours[element] && roleIn(element) == "" && !slices.Contains([]string{"all", "base", "common", "global", "shared"}, element) {
				return above + element
			}
		}
	}
	return ""
}

func roleIn(name string) string {
	switch controlPlane, worker := controlPlaneWord.MatchString(name), workerWord.MatchString(name); {
	case controlPlane == worker:
		return ""
	case worker:
		return "worker"
	}
	return "controlplane"
}

// place has no nodes for a file that is not this cluster's.
func (f fleet) place(file placedFile) (placement, error) {
	if len(file.For) > 0 {
		return f.placeByFlag(file)
	}
	name := file.Name
	if !file.InRepository {
		name = filepath.Base(name)
	}
	// A text that is missing, or is a list of operations, has no hostname.
	now, _ := machineconfig.Parse(file.Text)
	was, _ := machineconfig.Parse(file.Before)
	if file.whole && !f.issued(now) && !f.issued(was) {
		return placement{why: "a cluster with another CA and another endpoint"}, nil
	}
	hostname := hostnameOf(now)
	for _, nodes := range [][]string{f.namedIn(name), f.keyed(hostnameOf(was)), f.keyed(hostname)} {
		if len(nodes) > 0 {
			return placement{nodes, forNode, nodes[0]}, nil
		}
	}
	switch {
	case hostname != "" && file.Compared && file.Before == nil && !file.Given:
		return placement{why: "a node that has not joined"}, nil
	case hostname != "":
		return placement{}, fmt.Errorf("%s has the hostname %s, which no node has; name its node with --config NODE=FILE or --patch NODE=FILE", file.Name, hostname)
	case !file.whole:
		return f.placePatch(file, name), nil
	case roleIn(path.Base(name)) == "" || strings.ContainsFunc(fileEnding.ReplaceAllString(path.Base(name), ""), unicode.IsDigit):
		return placement{}, fmt.Errorf("hop cannot tell which node %s is for; name it with --config NODE=FILE", file.Name)
	}
	role := map[bool]string{true: "controlplane", false: "worker"}[now.ControlPlane()]
	return placement{f.keyed(role), forRole, "the role " + role}, nil
}

func (f fleet) placeByFlag(file placedFile) (placement, error) {
	p := placement{closeness: byFlag, why: "a role that no node has"}
	for _, key := range file.For {
		nodes := f.keyed(key)
		if key == everyNode || key == "controlplane" || key == "worker" {
			p.closeness = forRole
		} else if len(nodes) == 0 {
			return p, fmt.Errorf("%s: %w", file.Name, spelling.Unknown("node", key, f.keyed(everyNode)))
		}
		p.nodes = append(p.nodes, nodes...)
	}
	return p, nil
}

func (f fleet) placePatch(file placedFile, name string) placement {
	p, role := placement{f.keyed(everyNode), forAll, "every node"}, roleIn(name)
	if role == "" && controlPlaneField.Match(file.Text) {
		role = "controlplane"
	}
	if role != "" {
		p = placement{f.keyed(role), forRole, "the role " + role}
	}
	had := slices.DeleteFunc(slices.Clone(p.nodes), func(node string) bool { return !slices.Contains(file.hadIt, node) })
	switch {
	case len(had) > 0 && len(had) < len(p.nodes):
		return placement{had, forRole, spelling.Some(had, 5, ", ") + ", where its earlier version is in effect"}
	case len(had) == 0 && nodeFolder.MatchString(name) && roleIn(path.Base(name)) == "":
		return placement{why: "no node that this cluster has"}
	}
	return p
}

// issued reports whether a whole config shares its CA or its endpoint with the cluster.
func (f fleet) issued(config *machineconfig.Config) bool {
	return config != nil && slices.ContainsFunc(slices.Collect(maps.Values(f.live)), func(live *machineconfig.Config) bool {
		return bytes.Equal(config.KubernetesCA(), live.KubernetesCA()) || config.Identity().Endpoint == live.Identity().Endpoint
	})
}

func hostnameOf(config *machineconfig.Config) string {
	if config == nil {
		return ""
	}
	return config.Identity().Hostname
}

// running lists the nodes that a patch would not change.
func (f fleet) running(text []byte) (names []string) {
	patch, err := machineconfig.ParsePatch("", text)
	if err != nil || len(text) == 0 {
		return nil
	}
	for _, node := range f.Nodes {
		live := f.live[node.Name]
		if live == nil {
			continue
		}
		patched, err := live.Patched([]machineconfig.Patch{patch})
		if err == nil {
			_, err = patched.KeepVersions(live, node.Runs)
		}
		if err == nil && len(machineconfig.Compare(live, patched)) == 0 {
			names = append(names, node.Name)
		}
	}
	return names
}
