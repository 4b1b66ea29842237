package stackconfig

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Secret is a leaf that must stay secret.
type Secret struct{ Value any }

// Reveal is a leaf without its mark.
func Reveal(value any) any {
	if secret, ok := value.(Secret); ok {
		return secret.Value
	}
	return value
}

// The places, by their paths, that hold a YAML document, and those that hold Helm values.
var (
	documents  = regexp.MustCompile(`^(machineConfigPatches\[\d+]|machineConfigs\[[^]]*]|machineConfigNodePatches\[[^]]*]\[\d+]|talosSchematic|talosNodeOverrides\[[^]]*]\[schematic])$`)
	helmValues = regexp.MustCompile(`^(ciliumValues|addons\[\d+]\[values])\[`)
)

// IsDocument reports whether a path holds a YAML document. Paths are written as in addons[0][values].
func IsDocument(path string) bool { return documents.MatchString(path) }

// InHelmValues reports whether a path lies inside Helm values.
func InHelmValues(path string) bool { return helmValues.MatchString(path) }

// Below is the path of a mapping's entry.
func Below(path, key string) string { return path + "[" + strings.ReplaceAll(key, "]", "") + "]" }

// Value reads one key from Pulumi's text for it. It has the types of encoding/json, and any leaf may be a Secret.
// A document that was written as a mapping comes as its text.
//
// Pulumi tells only that a key holds a secret somewhere. hop masks secret values wherever a chart renders them, so
// taking all leaves for secret would blot out every "true" in a diff: those that the file shows in clear are not.
func (f File) Value(key, text string, secret bool) (value any, warnings []string) {
	// Anything but a list or a mapping stays text, so that "1.20" keeps its zero.
	if strings.IndexAny(text, "[{") != 0 || json.Unmarshal([]byte(text), &value) != nil {
		value = text
	}
	r := reading{secret: secret}
	if value = r.read(key, value, f.written(key)); key == "rollout" {
		value = f.withSharedRollout(value)
	}
	return value, r.warnings
}

type reading struct {
	secret   bool
	warnings []string
	// inDocument is true below a place that holds one, and hasSecret once a leaf there is secret.
	inDocument, hasSecret bool
}

func (r *reading) read(path string, value any, written *yaml.Node) any {
	written = unalias(written)
	_, isMapping := value.(map[string]any)
	_, isList := value.([]any)
	if (isMapping || isList) && !r.inDocument && documents.MatchString(path) {
		return r.document(path, value, written)
	}
	switch value := value.(type) {
	case nil:
		return nil
	case map[string]any:
		inFile := fields(written)
		for _, key := range slices.Sorted(maps.Keys(value)) {
			value[key] = r.read(Below(path, key), value[key], inFile[key])
		}
		return value
	case []any:
		inFile := make([]*yaml.Node, len(value))
		if written != nil && written.Kind == yaml.SequenceNode {
			copy(inFile, written.Content)
		}
		for i, item := range value {
			value[i] = r.read(fmt.Sprintf("%s[%d]", path, i), item, inFile[i])
		}
		return value
	}
	return r.leaf(path, value, written)
}

func (r *reading) document(path string, value any, written *yaml.Node) any {
	inner := reading{secret: r.secret, inDocument: true}
	// Nothing that came from JSON fails to encode.
	text, _ := yaml.Marshal(inner.read(path, value, written))
	r.warnings = append(r.warnings, inner.warnings[:min(1, len(inner.warnings))]...)
	if inner.hasSecret {
		return Secret{string(text)}
	}
	return string(text)
}

// respelt matches the numbers that `pulumi config set` would change in the file, or may have changed already.
var respelt = regexp.MustCompile(`^[-+]?(0\d+|\d*\.\d*|[\d.]+[eE][-+]?\d+)$`)

func (r *reading) leaf(path string, value any, written *yaml.Node) any {
	read := fmt.Sprint(value)
	number, isNumber := value.(float64)
	if isNumber {
		read = strconv.FormatFloat(number, 'f', -1, 64)
	}
	inClear := written != nil && written.Kind == yaml.ScalarNode && (written.Value == read || means(written, value))
	asWritten := read
	if inClear {
		asWritten = written.Value
	}
	_, isText := value.(string)
	if isNumber && inClear && respelt.MatchString(asWritten) && !helmValues.MatchString(path) {
		r.warn(path, "has no quotes, and Pulumi respells numbers whenever it saves the file: 1.30 becomes 1.3, and 010 becomes 8")
	}
	switch {
	case r.inDocument:
		if r.hasSecret = r.hasSecret || r.secret && !inClear; isNumber && !inClear {
			r.warn(path, "is a number that is not in the stack's file, so hop cannot tell whether Pulumi has changed it, as it makes 1.3 of 1.30")
		}
		if isText && asWritten == read {
			return value
		}
		return &yaml.Node{Kind: yaml.ScalarNode, Value: asWritten}
	case r.secret && !inClear:
		return Secret{value}
	case asWritten == read || !isNumber:
		return value
	case helmValues.MatchString(path):
		// Helm reads a values file in just the same way, and a chart may need the number.
		r.warn(path, fmt.Sprintf("is written %s, and read as the number %s", asWritten, read))
		return value
	}
	return asWritten
}

func (r *reading) warn(path, what string) {
	r.warnings = append(r.warnings, fmt.Sprintf("Stack config: %s %s. If it is text, put quotes around it.", dotted.Replace(indexed.ReplaceAllString(path, "<$1>")), what))
}

var (
	indexed = regexp.MustCompile(`\[(\d+)]`)
	dotted  = strings.NewReplacer("[", ".", "]", "", "<", "[", ">", "]")
)

// means reports whether Pulumi would have read a value from what is written.
func means(written *yaml.Node, value any) bool {
	switch value := value.(type) {
	case float64:
		var number float64
		return written.Decode(&number) == nil && number == value
	case bool:
		var truth bool
		return written.Decode(&truth) == nil && truth == value
	case string:
		return written.ShortTag() == "!!timestamp" && strings.HasPrefix(value, written.Value[:min(len(written.Value), len("2006-01-02"))])
	}
	return false
}

// Secrets lists the secret leaves of a value, as text.
func Secrets(value any) (secrets []string) {
	switch value := value.(type) {
	case Secret:
		return []string{fmt.Sprint(value.Value)}
	case map[string]any:
		for _, entry := range value {
			secrets = append(secrets, Secrets(entry)...)
		}
	case []any:
		for _, item := range value {
			secrets = append(secrets, Secrets(item)...)
		}
	}
	return secrets
}
