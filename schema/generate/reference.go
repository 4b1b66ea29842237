package main

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const (
	clusterToken = "hop:index:Cluster"
	guardToken   = "hop:index:Guard"
)

type properties = map[string]schema.PropertySpec

// page is docs/reference.md while it is written.
type page struct {
	bytes.Buffer
	types map[string]schema.ComplexTypeSpec
	// listed names, for each field and its meaning, the section that has it already.
	listed map[[2]string]string
	// heading is that of the section in hand.
	heading string
}

// reference describes each field once, and each choice beside the field that takes it.
func reference(spec schema.PackageSpec) []byte {
	doc := page{types: spec.Types, listed: map[[2]string]string{}}
	doc.WriteString("# Reference\n\n<!-- `" + tool + "` writes this page from the provider's annotations. -->\n\n")
	doc.WriteString(spec.Description + " A stack's keys are in [stack-config.md](stack-config.md).\n")

	doc.section("## Provider settings", spec.Provider.Description)
	doc.table("Setting", spec.Provider.InputProperties, spec.Provider.RequiredInputs)

	cluster := spec.Resources[clusterToken]
	resources := maps.Clone(spec.Resources)
	delete(resources, clusterToken)
	shared, observed := common(resources)
	doc.section("## Resources", "Creating one adopts what runs, and makes a guarded hop if the target differs. Deleting one only forgets it.")
	for _, token := range slices.Sorted(maps.Keys(resources)) {
		resource := resources[token]
		doc.section("### "+nameOf(token), "`"+token+"`. "+resource.Description)
		doc.table("Input", without(resource.InputProperties, shared), resource.RequiredInputs)
	}
	doc.section("### Inputs of every resource", "")
	doc.table("Input", shared, nil)
	doc.section("### Outputs of every resource", "A resource's outputs are its inputs, and these. `MachineConfig` has no `currentVersion`.")
	doc.table("Output", observed, nil)

	doc.section("## Cluster", "`"+clusterToken+"`, a component. "+cluster.Description+
		" Its inputs are the [keys of a stack's config](stack-config.md#keys) but for `reinstall`, and:")
	doc.table("Input", properties{"useStackConfig": cluster.InputProperties["useStackConfig"]}, nil)
	doc.table("Output", cluster.Properties, nil)

	doc.section("## Functions", "")
	for _, token := range slices.Sorted(maps.Keys(spec.Functions)) {
		function := spec.Functions[token]
		doc.section("### "+nameOf(token), "`"+token+"`. "+function.Description)
		doc.table("Argument", function.Inputs.Properties, function.Inputs.Required)
		doc.table("Result", resultOf(function).Properties, nil)
	}

	doc.section("## Types", "")
	for _, token := range slices.Sorted(maps.Keys(spec.Types)) {
		typ := spec.Types[token]
		if len(typ.Enum) > 0 {
			continue
		}
		if len(typ.Required) == len(typ.Properties) {
			// Only a result has no optional field, and nobody has to give those.
			typ.Required = nil
		}
		doc.section("### "+nameOf(token), typ.Description)
		doc.table("Key", typ.Properties, typ.Required)
	}
	return doc.Bytes()
}

func resultOf(function schema.FunctionSpec) *schema.ObjectTypeSpec {
	if function.ReturnType != nil {
		return function.ReturnType.ObjectTypeSpec
	}
	return function.Outputs
}

// common finds the inputs that all resources have, and the outputs that are no input.
func common(resources map[string]schema.ResourceSpec) (shared, observed properties) {
	observed = properties{}
	for _, resource := range resources {
		if shared == nil {
			shared = resource.InputProperties
		}
		shared = without(shared, without(shared, resource.InputProperties))
		maps.Copy(observed, without(resource.Properties, resource.InputProperties))
	}
	return shared, observed
}

func without(all, some properties) properties {
	rest := maps.Clone(all)
	for name := range some {
		delete(rest, name)
	}
	return rest
}

func (doc *page) section(heading, text string) {
	doc.heading = strings.TrimLeft(heading, "# ")
	fmt.Fprintf(doc, "\n%s\n", heading)
	if text != "" {
		fmt.Fprintf(doc, "\n%s\n", text)
	}
}

func (doc *page) table(title string, fields properties, required []string) {
	var rows []string
	repeated := map[string][]string{}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field, needed := fields[name], slices.Contains(required, name)
		key := [2]string{name, field.Description}
		earlier := doc.listed[key]
		if resource, same := strings.CutPrefix(field.Description, "As for "); same {
			earlier = strings.Trim(resource, "`.")
		}
		if earlier != "" && earlier != doc.heading {
			if name = "`" + name + "`"; needed {
				name += " (required)"
			}
			repeated[earlier] = append(repeated[earlier], name)
			continue
		}
		doc.listed[key] = doc.heading
		typ, choices := doc.typeOf(field.TypeSpec)
		if needed {
			typ += ", required"
		}
		if field.Secret {
			typ += ", secret"
		}
		rows = append(rows, fmt.Sprintf("| `%s` | %s | %s%s |\n", name, typ, field.Description, choices))
	}
	if len(rows) > 0 {
		fmt.Fprintf(doc, "\n| %s | Type | Meaning |\n|---|---|---|\n%s", title, strings.Join(rows, ""))
	}
	for _, earlier := range slices.Sorted(maps.Keys(repeated)) {
		fmt.Fprintf(doc, "\nAs in %s: %s.\n", link(earlier), strings.Join(repeated[earlier], ", "))
	}
}

// typeOf also spells out the choices, where the type has some.
func (doc *page) typeOf(typ schema.TypeSpec) (name, choices string) {
	token, named := strings.CutPrefix(typ.Ref, "#/types/")
	switch enum := doc.types[token].Enum; {
	case token == guardToken:
		return "[guard](guards.md)", ""
	case len(enum) > 0:
		for _, value := range enum {
			choices += fmt.Sprintf("<br>`%s`: %s", value.Value, value.Description)
		}
		return "string", choices
	case named:
		return link(nameOf(token)), ""
	case typ.Ref != "":
		return "any", ""
	case typ.Items != nil:
		name, choices = doc.typeOf(*typ.Items)
		return "list of " + name, choices
	case typ.AdditionalProperties != nil:
		name, choices = doc.typeOf(*typ.AdditionalProperties)
		return "map of " + name, choices
	}
	return typ.Type, ""
}

func link(heading string) string {
	return fmt.Sprintf("[%s](#%s)", heading, strings.ToLower(strings.ReplaceAll(heading, " ", "-")))
}

func nameOf(token string) string { return token[strings.LastIndex(token, ":")+1:] }
