package stack

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/userfile"
)

// maxSource bounds the search through a program.
const maxSource = 16 << 20

var (
	sourceFile = regexp.MustCompile(`^(Pulumi|Main)\.ya?ml$|\.(go|[cm]?[jt]s|py|[cf]s|vb|java|kt)$`)
	// notOwn are folders of dependencies and of generated SDKs, which name every input.
	notOwn = regexp.MustCompile(`^(\..+|node_modules|venv|vendor|sdks?|bin|obj|target)$`)
	// readsAll finds the component's switch, or the root program's import.
	readsAll = regexp.MustCompile(`(?i)use_?StackConfig\W{0,4}(\w+\.\w+\()?true|hop/internal/spec/wiring"`)
)

// Ignored are those of the project's keys that its program never names. Pulumi cannot tell which keys a program reads.
func (s *Site) Ignored(keys []string) []string {
	if s.NewProject {
		return nil
	}
	source := s.source()
	if readsAll.MatchString(source) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		named := regexp.MustCompile("[\"'`]" + key + "[\"'`]|\\$\\{" + key + `\b`)
		return named.MatchString(source)
	})
}

func (s *Site) source() string {
	main := userfile.ProgramDir(s.Dir, s.project.Main)
	var source strings.Builder
	// What cannot be read names no key, and --force is the way past that.
	_ = fs.WalkDir(os.DirFS(main), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || source.Len() > maxSource:
			return fs.SkipDir
		case entry.IsDir() && notOwn.MatchString(entry.Name()):
			return fs.SkipDir
		case entry.Type().IsRegular() && sourceFile.MatchString(entry.Name()):
			text, _ := os.ReadFile(filepath.Join(main, path))
			source.Write(text)
		}
		return nil
	})
	return source.String()
}
