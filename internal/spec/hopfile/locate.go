package hopfile

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

var (
	// leadingPath is how an error about a key begins, as in `addons[0].values["a.b"]`.
	leadingPath = regexp.MustCompile(`^\w+(\.[\w-]+|\[[^]]*])*`)
	pathStep    = regexp.MustCompile(`\["?([^]"]*)"?]|[\w-]+`)
	unknownKey  = regexp.MustCompile(`^\S* ?unknown key "([^"]*)"`)
)

func steps(path string) (all []string) {
	for _, match := range pathStep.FindAllStringSubmatch(path, -1) {
		all = append(all, cmp.Or(match[1], match[0]))
	}
	return all
}

// find goes as far along a path as the file does. It says how many steps that was.
func find(entries []entry, path []string) (found entry, depth int) {
	for inList := false; depth < len(path); depth++ {
		i := index(entries, path[depth])
		if inList {
			if n, err := strconv.Atoi(path[depth]); err == nil {
				i = n
			}
		}
		if i < 0 || i >= len(entries) {
			break
		}
		found = entries[i]
		entries, inList = found.children(), found.node().Kind == yaml.SequenceNode
	}
	return found, depth
}

// Locate puts the file and the line before each of some joined errors that begins with the path of a key.
func (f *File) Locate(err error) error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var errs []error
		for _, err := range joined.Unwrap() {
			errs = append(errs, f.Locate(err))
		}
		return errors.Join(errs...)
	} else if err == nil {
		return nil
	}
	text := strings.TrimPrefix(err.Error(), "hop:")
	path := steps(leadingPath.FindString(text))
	if unknown := unknownKey.FindStringSubmatch(text); unknown != nil {
		path = append(path, unknown[1])
	}
	if found, depth := find(f.entries, path); depth > 0 {
		return found.errorf("%s", text)
	}
	return fmt.Errorf("%s: %s", f.Path, text)
}
