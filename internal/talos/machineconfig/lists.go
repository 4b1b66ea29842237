package machineconfig

import "go.yaml.in/yaml/v3"

// listRule says how the items of a list are told apart, and what a patch does to an item that is already there.
type listRule struct {
	// keys are the fields that name an item. The first one that the item has counts.
	keys []string
	// merged is true where Talos merges a patch's item into the one of that name. Elsewhere Talos would append a
	// second one, which over a live config is the old and the new side by side, so hop puts the new in its place.
	merged bool
}

// listRules go by the list's own key.
var listRules = map[string]listRule{
	"admissionControl": {keys: []string{"name"}, merged: true},
	"configFiles":      {keys: []string{"mountPath"}, merged: true},
	"interfaces":       {keys: []string{"interface", "deviceSelector"}, merged: true},
	"vlans":            {keys: []string{"vlanId"}, merged: true},

	"addresses":           {keys: []string{"address"}},
	"authorizationConfig": {keys: []string{"name"}},
	"disks":               {keys: []string{"device"}},
	"extraMounts":         {keys: []string{"destination"}},
	"extraVolumes":        {keys: []string{"mountPath"}},
	"files":               {keys: []string{"path"}},
	"inlineManifests":     {keys: []string{"name"}},
	"keys":                {keys: []string{"slot", "name"}},
	"modules":             {keys: []string{"name"}},
	"peers":               {keys: []string{"publicKey"}},
	"providers":           {keys: []string{"name"}},
	"rules":               {keys: []string{"image"}},
	"seccompProfiles":     {keys: []string{"name"}},
}

// itemName is what names an item among those of its list, or nil where only its whole value does.
func itemName(list string, item *yaml.Node) *yaml.Node {
	if list == "pods" {
		if pod := text(item, "metadata", "name"); pod != "" {
			return scalar(text(item, "metadata", "namespace") + "/" + pod)
		}
	}
	// Several entries may append to one file.
	if list == "files" && text(item, "op") == "append" {
		return nil
	}
	for _, key := range listRules[list].keys {
		if name := canonical(key, get(item, key), typed); name != nil {
			return name
		}
	}
	return nil
}

// itemIdentity is equal for two items exactly when they are the same entry of a list.
func itemIdentity(list string, item *yaml.Node) string {
	if name := itemName(list, item); name != nil {
		return "named " + sortedFlow(name)
	}
	return sortedFlow(item)
}

// listIndex finds the entry of a list that an item of a patch means.
type listIndex struct {
	speller
	at                pointer
	byMeaning, byName map[string][]int
	claimed           map[int]bool
}

func (s speller) index(at pointer, list []*yaml.Node) *listIndex {
	index := &listIndex{s, at, map[string][]int{}, map[string][]int{}, map[int]bool{}}
	for i, item := range list {
		index.add(i, item)
	}
	return index
}

func (x *listIndex) add(i int, item *yaml.Node) {
	meaning := x.identity(x.at, item)
	x.byMeaning[meaning] = append(x.byMeaning[meaning], i)
	if name := sortedFlow(itemName(x.at.last(), item)); name != "" {
		x.byName[name] = append(x.byName[name], i)
	}
}

// claim gives the index of the entry that says the same, or else of the one with that name, or -1. Each entry answers
// for one item only, so that a patch which says a word twice has it there twice.
func (x *listIndex) claim(item *yaml.Node) (i int, same bool) {
	if i = x.next(x.byMeaning, x.identity(x.at, item)); i >= 0 {
		return i, true
	}
	return x.next(x.byName, sortedFlow(itemName(x.at.last(), item))), false
}

func (x *listIndex) next(queues map[string][]int, key string) int {
	for ; len(queues[key]) > 0; queues[key] = queues[key][1:] {
		if i := queues[key][0]; !x.claimed[i] {
			x.claimed[i] = !listRules[x.at.last()].merged
			return i
		}
	}
	return -1
}
