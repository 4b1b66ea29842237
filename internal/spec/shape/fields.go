package shape

import (
	"reflect"
	"slices"
	"strings"
)

type field struct {
	typ              reflect.Type
	optional, secret bool
}

// fieldsOf reads the tags from which the schema is made, so that the two cannot disagree.
func fieldsOf(t reflect.Type) map[string]field {
	fields := map[string]field{}
	for _, f := range reflect.VisibleFields(t) {
		if tag, ok := f.Tag.Lookup("pulumi"); ok {
			parts := strings.Split(tag, ",")
			fields[parts[0]] = field{
				typ:      f.Type,
				optional: slices.Contains(parts[1:], "optional"),
				secret:   f.Tag.Get("provider") == "secret",
			}
		}
	}
	return fields
}

// choicesOf lists an enum's values. Each enum's Values method returns a type of its own, hence the reflection.
func choicesOf(t reflect.Type) []string {
	method := reflect.Zero(t).MethodByName("Values")
	if !method.IsValid() {
		return nil
	}
	var choices []string
	for _, choice := range method.Call(nil)[0].Seq2() {
		choices = append(choices, choice.FieldByName("Value").String())
	}
	return choices
}
