package chart

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	yamlv2 "go.yaml.in/yaml/v2"
	"sigs.k8s.io/yaml"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/model/cluster"
)

// Layer is the values from one place.
type Layer struct {
	Source string
	Values cluster.Values
}

// Layers are values in the order of Helm's -f flags: later ones win.
type Layers []Layer

// ReadValues reads values files, and lays inline values over them as one more file.
func ReadValues(dir string, files []string, inline map[string]any) (Layers, error) {
	var layers Layers
	for _, file := range files {
		text, err := userfile.ReadIn(dir, file)
		if err != nil {
			return nil, fmt.Errorf("valuesFiles: %w", err)
		}
		values, err := ParseValues(text)
		if err != nil {
			return nil, fmt.Errorf("values file %s: %w", file, err)
		}
		layers = append(layers, Layer{"values file " + file, values})
	}
	text, err := json.Marshal(inline)
	if err != nil {
		return nil, fmt.Errorf("values: %w", err)
	}
	if len(text) > userfile.MaxSize {
		return nil, fmt.Errorf("values: %w", tooLarge(userfile.MaxSize))
	}
	var values cluster.Values
	err = json.Unmarshal(text, &values)
	return append(layers, Layer{"values", values}), err
}

// ParseValues merges a file's documents, as Helm 4 does. Helm 3 reads the first and silently drops the rest.
func ParseValues(text []byte) (cluster.Values, error) {
	var all cluster.Values
	// This is the parser under Helm's own reader, which has no way to go on to a second document.
	for documents := yamlv2.NewDecoder(bytes.NewReader(text)); ; {
		var document, content any
		if err := documents.Decode(&document); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, SyntaxError(err, text)
		}
		alone, err := yamlv2.Marshal(document)
		if err != nil || yaml.Unmarshal(alone, &content) != nil {
			return nil, errors.New("it has a null key, or a number such as .inf, which Helm cannot take: put quotes around it")
		}
		table, ok := content.(map[string]any)
		if !ok && content != nil {
			return nil, errors.New("it must hold keys with values, such as `operator: {replicas: 1}`")
		}
		all = merge(all, table)
	}
}

var (
	lineNumber = regexp.MustCompile(`line (\d+):`)
	leadingKey = regexp.MustCompile(`^[\s-]*([\w./-]+):(\s|$)`)
)

// SyntaxError adds the nearest key to the parser's complaint. The line itself may hold a secret.
func SyntaxError(err error, text []byte) error {
	_, message, found := strings.Cut(err.Error(), "yaml: ")
	if !found {
		return err
	}
	// The parser quotes a mapping that stands where a key should, as after an unquoted "{{".
	if strings.HasPrefix(message, "invalid map key") {
		return errors.New("a key is not text: put quotes around a value that starts with {{")
	}
	if strings.Contains(message, "cannot start any token") {
		message += ", such as a tab or a backquote"
	}
	var line int
	if _, err := fmt.Sscanf(lineNumber.FindString(message), "line %d:", &line); err == nil {
		lines := strings.Split(string(text), "\n")
		for _, before := range slices.Backward(lines[:min(line, len(lines))]) {
			if key := leadingKey.FindStringSubmatch(before); key != nil {
				return fmt.Errorf("%s (near key %s)", message, key[1])
			}
		}
	}
	return errors.New(message)
}

// Merged is the values as Helm gets them: tables merge, and anything else replaces.
func (l Layers) Merged() cluster.Values {
	var all cluster.Values
	for _, layer := range l {
		all = merge(all, layer.Values)
	}
	return all
}

func merge(under, over map[string]any) map[string]any {
	merged := map[string]any{}
	maps.Copy(merged, under)
	for key, value := range over {
		table, isTable := value.(map[string]any)
		if below, wasTable := merged[key].(map[string]any); isTable && wasTable {
			value = merge(below, table)
		}
		merged[key] = value
	}
	return merged
}

// Source names the place that has the last word on a key, or on the list or table that should hold it.
func (l Layers) Source(key cluster.ValueKey) string {
	for ; len(key) > 0; key = key[:len(key)-1] {
		for _, layer := range slices.Backward(l) {
			if _, there := layer.Values.At(key); there {
				return layer.Source
			}
		}
	}
	return "values"
}

var schemaComplaint = regexp.MustCompile(`(?m)^- at '/?([^']*)': (.*)((?:\n +- at .*)*)`)

// Explain rewrites a schema failure so that each complaint names its file and key.
func (l Layers) Explain(err error) error {
	var failure schemaError
	if !errors.As(err, &failure) {
		return err
	}
	complaints := schemaComplaint.FindAllStringSubmatch(failure.Error(), -1)
	if len(complaints) == 0 {
		return err
	}
	text := fmt.Sprintf("the values do not fit the schema of chart %s:", failure.chart)
	for _, complaint := range complaints {
		key := cluster.ValueKey(strings.Split(complaint[1], "/"))
		text += fmt.Sprintf("\n  %s: %s: %s%s", l.Source(key), key, complaint[2], strings.ReplaceAll(complaint[3], "\n", "\n  "))
	}
	return errors.New(text)
}
