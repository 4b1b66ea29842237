// Package project is where the hop command finds a cluster's config: in a Pulumi stack, or in a hop.yaml.
package project

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/cli/review"
	"github.com/hop-cluster/hop/internal/cli/stack"
	"github.com/hop-cluster/hop/internal/cli/status"
	"github.com/hop-cluster/hop/internal/engine/progress"
	"github.com/hop-cluster/hop/internal/spec"
	"github.com/hop-cluster/hop/internal/spec/hopfile"
)

// ErrNone means that there is no project to read.
var ErrNone = stack.ErrNone

// Project is one cluster's config, and the way to carry it out.
type Project interface {
	About() About
	Settings() (spec.Settings, error)
	Spec() (*spec.Cluster, error)
	// Secrets are the values in the config that are secret.
	Secrets() []string
	// Set writes text to a key, or to a path in one. A setting's key begins with "hop:".
	Set(ctx context.Context, path, value string) error
	// Validate finds the mistakes that need no cluster, unless only a preview can.
	Validate() error
	// Preview changes nothing. What speaks against an update is in the review, and is no error.
	Preview(context.Context) (*review.Review, error)
	Up(context.Context, progress.Display) error
}

// About is what messages say of a project.
type About struct {
	// Name tells it from the others.
	Name string
	Dir  string
	status.Words
	// Stateless is true of a hop.yaml.
	Stateless bool
}

// Ref names a project as the operator does.
type Ref struct {
	// Path is a folder or a hop.yaml. Without one, the project is the nearest at or above the working folder.
	Path string
	// Stack, without which Pulumi's selected one is meant, also picks Pulumi where a folder has both.
	Stack string
}

// Open reads a project. version is hop's own.
func Open(ctx context.Context, ref Ref, version string) (Project, error) {
	file, dir, err := ref.Locate()
	if err != nil {
		return nil, err
	} else if file != "" {
		return openFile(file, cmp.Or(ref.Path, filepath.Base(file)), version)
	}
	s, err := stack.Open(ctx, dir, ref.Stack)
	if err != nil {
		return nil, err
	}
	return pulumiStack{s, ref.Path}, nil
}

// Locate gives the project's hop.yaml, or else the folder in which Pulumi's project would be.
func (ref Ref) Locate() (file, dir string, err error) {
	start := userfile.Path(cmp.Or(ref.Path, "."))
	info, err := os.Stat(start)
	switch {
	case err != nil:
		return "", "", fmt.Errorf("there is no project %s", start)
	case !info.IsDir() && strings.HasPrefix(info.Name(), "Pulumi."):
		return "", "", fmt.Errorf("%s is Pulumi's. Name its folder, and the stack with --stack", start)
	case !info.IsDir() && ref.Stack != "":
		return "", "", fmt.Errorf("%s is no Pulumi project, and has no stack %s", start, ref.Stack)
	case !info.IsDir():
		return start, "", nil
	}
	for dir := start; ; dir = filepath.Dir(dir) {
		file, pulumi := firstIn(dir, hopfile.Name, "hop.yml"), firstIn(dir, "Pulumi.yaml", "Pulumi.yml")
		switch {
		case file != "" && pulumi != "" && ref.Stack == "":
			return "", "", fmt.Errorf("%s has both %s and a Pulumi project. Pass --stack NAME or --project %[2]s, or remove one", dir, filepath.Base(file))
		case pulumi != "":
			return "", dir, nil
		case file != "":
			return Ref{file, ref.Stack}.Locate()
		case ref.Path != "":
			return "", "", fmt.Errorf("there is no Pulumi.yaml or %s in %s", hopfile.Name, dir)
		case dir == filepath.Dir(dir):
			return "", start, nil
		}
	}
}

func firstIn(dir string, names ...string) string {
	for _, name := range names {
		if info, err := os.Stat(filepath.Join(dir, name)); err == nil && !info.IsDir() {
			return filepath.Join(dir, name)
		}
	}
	return ""
}

// pulumiStack is a stack as a project.
type pulumiStack struct {
	*stack.Stack
	path string
}

func (s pulumiStack) About() About {
	return About{Name: strings.TrimSpace(s.path + " " + s.Name), Dir: s.Dir, Words: status.Pulumi}
}

func (pulumiStack) Validate() error { return nil }

func (s pulumiStack) Set(ctx context.Context, path, value string) error {
	if err := s.Stack.Set(ctx, path, value); err != nil {
		return err
	}
	return s.Load(ctx)
}
