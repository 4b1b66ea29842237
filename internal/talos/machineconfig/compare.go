package machineconfig

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Effect is what a change does to a field.
type Effect string

// The effects.
const (
	Added     Effect = "added"
	Altered   Effect = "altered"
	Dropped   Effect = "dropped"
	Reordered Effect = "reordered"
	// Moved values leave the legacy document for one of their own, and stay as they are.
	Moved Effect = "moved"
)

// Change is one difference between two configs. All its fields are fit to print.
type Change struct {
	Effect Effect
	Path   string
	// Whole is the outermost field or document that is added or dropped together with this one.
	Whole string
	// From and To are values on one line. Whatever may be secret is hidden.
	From, To string
	Takes    Takes
	// Runtime is true when Talos restarts the container runtime for it.
	Runtime bool
	// Network is true when it may put the node out of reach.
	Network bool
	// Delay says why the change may not show once it is applied, or is empty.
	Delay string
}

// String is a line of a diff.
func (c Change) String() string {
	switch {
	case c.Effect == Reordered:
		return "~ " + c.Path + ": in another order"
	case c.Effect == Moved:
		return "~ " + c.Path + ": moves to " + c.To
	case c.Effect == Added:
		return strings.TrimSuffix("+ "+c.Path+": "+c.To, ": ")
	case c.Effect == Dropped:
		return strings.TrimSuffix("- "+c.Path+": "+c.From, ": ")
	case c.From == hidden && c.To == hidden:
		return "~ " + c.Path + ": " + hidden
	}
	return "~ " + c.Path + ": " + c.From + " -> " + c.To
}

// Overlaps reports whether two changes concern the same field, or one concerns a part of the other's.
func (c Change) Overlaps(other Change) bool {
	within := func(inner, outer string) bool {
		rest, found := strings.CutPrefix(inner, outer)
		return found && (rest == "" || rest[0] == '.' || rest[0] == '[')
	}
	return within(c.Path, other.Path) || within(other.Path, c.Path)
}

// Compare lists the fields in which two configs mean something different. Comments, layout, the order of keys,
// spelling and defaults make no difference.
func Compare(from, to *Config) []Change {
	old, now := meanings(from, to)
	found := comparison(liftMoves(from, to, old, now))
	compared := map[documentID]bool{}
	for _, doc := range slices.Concat(from.documents, to.documents) {
		switch id := doc.id; {
		case compared[id]:
		case now[id] == nil:
			found.document(Dropped, id, old[id])
		case old[id] == nil:
			found.document(Added, id, now[id])
		default:
			found.values(placeOf(id), old[id], now[id])
		}
		compared[doc.id] = true
	}
	if !to.ControlPlane() && to.Complete() {
		found.spareWorker()
	}
	hidePrivate(found, to.private)
	before, after := from.authorizers(), to.authorizers()
	if !slices.Equal(among(before, after), among(after, before)) {
		found = append(found, Change{Effect: Reordered, Path: "KubeAuthorizerConfig", Takes: Restart})
	}
	return found
}

// among is those of names that others has too.
func among(names, others []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(others, name) })
}

type comparison []Change

// spareWorker takes no reboot for a section that only a control plane reads.
func (c comparison) spareWorker() {
	for i := range c {
		if strings.HasPrefix(c[i].Path, "cluster.etcd") {
			c[i].Takes = Nothing
		}
	}
}

func (c *comparison) document(effect Effect, id documentID, body *yaml.Node) {
	p := placeOf(id)
	for _, key := range headerKeys {
		body = without(body, []string{key})
	}
	if len(body.Content) == 0 {
		*c = append(*c, p.change(effect, p.label))
		return
	}
	c.whole(effect, p, cmp.Or(p.label, id.String()), body)
}

// whole records a value that only one side has, a line for each field and for each item of a list.
func (c *comparison) whole(effect Effect, p place, outermost string, node *yaml.Node) {
	if len(node.Content) == 0 || p.opaque() {
		c.line(effect, p, outermost, node)
		return
	}
	for key, value := range entries(node) {
		c.whole(effect, p.key(key.Value), outermost, value)
	}
	for _, item := range items(node) {
		c.line(effect, p.of(item, ""), outermost, item)
	}
}

func (c *comparison) line(effect Effect, p place, outermost string, node *yaml.Node) {
	change := p.change(effect, outermost)
	if effect == Added {
		change.To = p.show(node)
	} else {
		change.From = p.show(node)
	}
	*c = append(*c, change)
}

// of is the place of a list's item: by its name where it has one, or else by the label given.
func (p place) of(item *yaml.Node, otherwise string) place {
	name := itemName(p.last(), item)
	switch {
	case name == nil || p.last() == "peers":
		return p.item(otherwise)
	case name.Kind == yaml.ScalarNode:
		return p.item(showText(name.Value))
	}
	return p.item(p.show(name))
}

// section reports whether a place only groups settings, so that what vanishes is better named by the keys below it.
func (p place) section() bool {
	return p.doc.kind == "" && len(p.keys) <= 2 && readings[p.last()] == typed
}

func (c *comparison) values(p place, from, to *yaml.Node) {
	if from == nil || to == nil {
		from, to = p.beyondDefaults(from), p.beyondDefaults(to)
	}
	switch {
	case identical(from, to):
	case from == nil:
		c.whole(Added, p, p.label, to)
	case to == nil && p.section() && isMapping(from) && len(from.Content) > 0:
		c.values(p, from, newMapping())
	case to == nil:
		c.whole(Dropped, p, p.label, from)
	case isMapping(from) && isMapping(to) && !p.opaque():
		before, after := byKey(from), byKey(to)
		for key, value := range entries(from) {
			c.values(p.key(key.Value), value, after[key.Value])
		}
		for key, value := range entries(to) {
			if before[key.Value] == nil {
				c.values(p.key(key.Value), nil, value)
			}
		}
	case isList(from) && isList(to) && !p.opaque():
		c.lists(p, from.Content, to.Content)
	default:
		change := p.change(Altered, "")
		change.From, change.To = p.show(from), p.show(to)
		*c = append(*c, change)
	}
}

func (c *comparison) lists(p place, from, to []*yaml.Node) {
	partners, spare := pairUp(p.last(), from, to)
	var order []int
	nameless := slices.DeleteFunc(slices.Clone(spare), func(j int) bool { return itemName(p.last(), to[j]) != nil })
	succeeds := map[int]bool{}
	for i, item := range from {
		here := p.of(item, strconv.Itoa(i))
		if partners[i] >= 0 {
			order = append(order, partners[i])
			c.values(here, item, to[partners[i]])
			continue
		}
		// One nameless item in the place of another, such as a name server, has changed and not vanished.
		if len(nameless) == 0 || itemName(p.last(), item) != nil {
			c.line(Dropped, here, here.label, item)
			continue
		}
		c.values(here, item, to[nameless[0]])
		succeeds[nameless[0]], nameless = true, nameless[1:]
	}
	for _, j := range spare {
		if here := p.of(to[j], ""); !succeeds[j] {
			c.line(Added, here, here.label, to[j])
		}
	}
	if !slices.IsSorted(order) {
		*c = append(*c, p.change(Reordered, ""))
	}
}

// pairUp gives each item of from the index of the same entry in to, or -1, and lists the indexes of to that are left.
func pairUp(list string, from, to []*yaml.Node) (partners, spare []int) {
	waiting := map[string][]int{}
	for j, item := range to {
		identity := itemIdentity(list, item)
		waiting[identity] = append(waiting[identity], j)
	}
	for _, item := range from {
		identity, partner := itemIdentity(list, item), -1
		if queue := waiting[identity]; len(queue) > 0 {
			partner, waiting[identity] = queue[0], queue[1:]
		}
		partners = append(partners, partner)
	}
	for _, queue := range waiting {
		spare = append(spare, queue...)
	}
	slices.Sort(spare)
	return partners, spare
}
