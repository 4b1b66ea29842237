package checkout

import (
	"bytes"
	"path"
	"slices"
	"strings"

	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"
)

// IgnoreFile is the name of the files that keep others out of Flux's copy of a repository.
const IgnoreFile = sourceignore.IgnoreFile

// AsFluxSeesIt is the repository without the files that .sourceignore, and after that a source's own rules, leave out.
func (c *Checkout) AsFluxSeesIt(rules string) *Checkout {
	view, own := *c, sourceignore.ReadPatterns(strings.NewReader(rules), nil)
	view.ignored = func(name string) bool {
		// Flux asks about files alone, so a later pattern can bring one back from a folder that is left out.
		return !Within(name, "..") && sourceignore.NewMatcher(slices.Concat(c.ignoredIn(path.Dir(name)), own)).Match(strings.Split(name, "/"), false)
	}
	return &view
}

// ignoredIn lists the patterns that hold in a folder, from the root down.
func (c *Checkout) ignoredIn(folder string) []gitignore.Pattern {
	patterns, known := c.ignoreFiles[folder]
	if !known {
		var domain []string
		if folder != "." {
			domain, patterns = strings.Split(folder, "/"), c.ignoredIn(path.Dir(folder))
		}
		text, _ := c.Peek(path.Join(folder, IgnoreFile)) // Most folders have none.
		patterns = slices.Concat(patterns, sourceignore.ReadPatterns(bytes.NewReader(text), domain))
		c.ignoreFiles[folder] = patterns
	}
	return patterns
}
