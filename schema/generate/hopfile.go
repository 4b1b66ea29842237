package main

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/pkg/v3/codegen/schema"

	"github.com/hop-cluster/hop/internal/spec/hopfile"
	"github.com/hop-cluster/hop/internal/spec/stackconfig"
)

// jsonSchema is the part of JSON Schema, draft 7, that hop.yaml needs.
type jsonSchema struct {
	Schema      string                 `json:"$schema,omitempty"`
	Ref         string                 `json:"$ref,omitempty"`
	Description string                 `json:"description,omitempty"`
	Type        []string               `json:"type,omitempty"`
	Enum        []any                  `json:"enum,omitempty"`
	AnyOf       []*jsonSchema          `json:"anyOf,omitempty"`
	Items       *jsonSchema            `json:"items,omitempty"`
	Properties  map[string]*jsonSchema `json:"properties,omitempty"`
	Required    []string               `json:"required,omitempty"`
	// Additional is false, or a schema.
	Additional    any                    `json:"additionalProperties,omitempty"`
	MinProperties int                    `json:"minProperties,omitempty"`
	MaxProperties int                    `json:"maxProperties,omitempty"`
	Definitions   map[string]*jsonSchema `json:"definitions,omitempty"`
}

func definition(name string) *jsonSchema { return &jsonSchema{Ref: "#/definitions/" + name} }

func ofType(names ...string) *jsonSchema { return &jsonSchema{Type: names} }

// hopFileSchema describes hop.yaml for editors, from the inputs of Cluster and the provider's settings.
func hopFileSchema(spec schema.PackageSpec) ([]byte, error) {
	c := converter{types: spec.Types, definitions: map[string]*jsonSchema{
		"secret": {
			Description: "A secret, from an environment variable or from a file.", Type: []string{"object"}, Additional: false, MinProperties: 1, MaxProperties: 1,
			Properties: map[string]*jsonSchema{hopfile.FromEnv: ofType("string"), hopfile.FromFile: ofType("string")},
		},
		// hop takes a number or a boolean for the text that it is written as.
		"text": {AnyOf: []*jsonSchema{ofType("string", "number", "boolean"), definition("secret")}},
	}}
	keys := maps.Clone(spec.Resources[clusterToken].InputProperties)
	maps.Copy(keys, spec.Provider.InputProperties)
	maps.DeleteFunc(keys, func(key string, _ schema.PropertySpec) bool { return !slices.Contains(hopfile.Keys(), key) })

	root := c.object("", keys, nil)
	root.Schema, root.Description, root.Definitions = "http://json-schema.org/draft-07/schema#", "One cluster, for `hop preview` and `hop up`.", c.definitions
	root.Properties["include"] = &jsonSchema{Description: "Files with shared keys, which this file's own are laid over.", Type: []string{"string", "array"}, Items: ofType("string")}
	text, err := json.MarshalIndent(root, "", "  ")
	return append(text, '\n'), err
}

type converter struct {
	types       map[string]schema.ComplexTypeSpec
	definitions map[string]*jsonSchema
}

// object takes paths as package stackconfig writes them, with "*" for any key.
func (c converter) object(path string, fields properties, required []string) *jsonSchema {
	object := &jsonSchema{Type: []string{"object"}, Properties: map[string]*jsonSchema{}, Required: required, Additional: false}
	for name, field := range fields {
		below := name
		if path != "" {
			below = stackconfig.Below(path, name)
		}
		// A description beside a $ref would be ignored.
		described := &jsonSchema{Description: field.Description, AnyOf: []*jsonSchema{c.convert(below, field.TypeSpec)}}
		if object.Properties[name] = described; !slices.Contains(required, name) {
			described.AnyOf = append(described.AnyOf, ofType("null"))
		}
	}
	return object
}

func (c converter) convert(path string, typ schema.TypeSpec) *jsonSchema {
	token, isOwn := strings.CutPrefix(typ.Ref, "#/types/")
	switch {
	case isOwn:
		own, name := c.types[token], nameOf(token)
		if c.definitions[name] = c.object(path, own.Properties, own.Required); len(own.Enum) > 0 {
			c.definitions[name] = &jsonSchema{}
			for _, choice := range own.Enum {
				c.definitions[name].Enum = append(c.definitions[name].Enum, choice.Value)
			}
		}
		return definition(name)
	case typ.Ref != "":
		return &jsonSchema{}
	case typ.Items != nil:
		return &jsonSchema{Type: []string{"array"}, Items: c.convert(stackconfig.Below(path, "0"), *typ.Items)}
	case typ.AdditionalProperties != nil:
		return &jsonSchema{Type: []string{"object"}, Additional: c.convert(stackconfig.Below(path, "*"), *typ.AdditionalProperties)}
	case stackconfig.IsDocument(path):
		return ofType("string", "object", "array")
	case typ.Type == "string":
		return definition("text")
	}
	return ofType(typ.Type)
}
