package main

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"
)

const clusterToken = "hop:index:Cluster"

type properties = map[string]schema.PropertySpec

// page is docs/reference.md while it is written.
type page struct{ bytes.Buffer }

// reference lists what all resources have in common once, and each resource's own inputs under its name.
func reference(spec schema.PackageSpec) []byte {
	var doc page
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
		doc.section("### "+nameOf(token), typ.Description)
		doc.table("Key", typ.Properties, typ.Required)
		doc.enum(typ.Enum)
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
	fmt.Fprintf(doc, "\n%s\n", heading)
	if text != "" {
		fmt.Fprintf(doc, "\n%s\n", text)
	}
}

func (doc *page) table(title string, rows properties, required []string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(doc, "\n| %s | Type | Meaning |\n|---|---|---|\n", title)
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		typ := typeOf(rows[name].TypeSpec)
		if slices.Contains(required, name) {
			typ += ", required"
		}
		if rows[name].Secret {
			typ += ", secret"
		}
		fmt.Fprintf(doc, "| `%s` | %s | %s |\n", name, typ, rows[name].Description)
	}
}

func (doc *page) enum(values []schema.EnumValueSpec) {
	if len(values) == 0 {
		return
	}
	doc.WriteString("\n| Value | Meaning |\n|---|---|\n")
	for _, value := range values {
		fmt.Fprintf(doc, "| `%s` | %s |\n", value.Value, value.Description)
	}
}

func typeOf(typ schema.TypeSpec) string {
	switch {
	case strings.HasPrefix(typ.Ref, "#/types/"):
		return fmt.Sprintf("[%s](#%s)", nameOf(typ.Ref), strings.ToLower(nameOf(typ.Ref)))
	case typ.Ref != "":
		return "any"
	case typ.Items != nil:
		return "list of " + typeOf(*typ.Items)
	case typ.AdditionalProperties != nil:
		return "map of " + typeOf(*typ.AdditionalProperties)
	}
	return typ.Type
}

func nameOf(token string) string { return token[strings.LastIndex(token, ":")+1:] }
