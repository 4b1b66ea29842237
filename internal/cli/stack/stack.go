// Package stack is the hop command's view of a Pulumi stack: its project, its config, and its previews and updates.
package stack

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"

	"github.com/hop-cluster/hop/internal/spec/stackconfig"
)

// ErrNone means that there is no stack to read: no project here, no Pulumi, or none selected.
var ErrNone = errors.New("no stack")

// Stack is one stack of a project.
type Stack struct {
	Name string
	// Dir is the project's folder.
	Dir string
	// Config has the types of encoding/json, and any leaf may be a secret. The project's own keys have no namespace.
	Config map[string]any

	cli       cli
	namespace string
}

// Open reads the named stack or, without a name, the selected one.
func Open(ctx context.Context, dir, name string) (*Stack, error) {
	s := &Stack{Name: name, Dir: dir}
	project, err := loadProject(s.Dir)
	if err != nil {
		return nil, err
	}
	if s.cli, err = findCLI(); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNone, err)
	}
	if backend(project) == "" {
		return nil, fmt.Errorf("%w: Pulumi is not logged in to a state backend", ErrNone)
	}
	if s.Name == "" {
		selected, err := s.cli.output(ctx, s.Dir, nil, "stack", "--show-name")
		if err != nil && strings.Contains(err.Error(), "no stack selected") {
			return nil, fmt.Errorf("%w is selected; run `pulumi stack init NAME` or `pulumi stack select NAME`", ErrNone)
		} else if err != nil {
			return nil, err
		}
		s.Name = strings.TrimSpace(selected)
	}
	s.namespace = project.Name.String()
	return s, s.Load(ctx)
}

// Load reads the config again.
func (s *Stack) Load(ctx context.Context) error {
	config, err := s.pulumi(ctx, nil, "config", "--json", "--show-secrets")
	if err != nil && strings.Contains(err.Error(), "no stack named") {
		return fmt.Errorf("%w named %s; `pulumi stack ls` lists them", ErrNone, s.Name)
	} else if err != nil {
		return err
	}
	file, err := stackconfig.Open(s.Dir, s.namespace, filepath.Base(s.Name))
	if err == nil {
		s.Config, err = parseConfig(s.namespace, file, []byte(config))
	}
	return err
}

func loadProject(dir string) (*workspace.Project, error) {
	for _, file := range []string{"Pulumi.yaml", "Pulumi.yml"} {
		file = filepath.Join(dir, file)
		if _, err := os.Stat(file); err != nil {
			continue
		}
		return workspace.LoadProject(file)
	}
	return nil, fmt.Errorf("%w: there is no Pulumi.yaml or hop.yaml in %s or above it", ErrNone, dir)
}

func (s *Stack) pulumi(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	return s.cli.output(ctx, s.Dir, stdin, append(args, "--stack", s.Name)...)
}

// Set writes text to a config key, or to a path in one such as addons[0].version.
func (s *Stack) Set(ctx context.Context, path, value string) error {
	return s.set(ctx, path, value, "--type", "string")
}

// SetSecret is Set for a value that Pulumi must encrypt.
func (s *Stack) SetSecret(ctx context.Context, path, value string) error {
	return s.set(ctx, path, value, "--secret")
}

// set hands the value over on standard input, where no other user of the machine sees it. Pulumi drops one newline.
func (s *Stack) set(ctx context.Context, path, value string, flags ...string) error {
	_, err := s.pulumi(ctx, strings.NewReader(value+"\n"), append([]string{"config", "set", "--path", path}, flags...)...)
	return err
}

// Export is the stack's state with its secrets still encrypted.
func (s *Stack) Export(ctx context.Context) ([]byte, error) {
	state, err := s.pulumi(ctx, nil, "stack", "export")
	return []byte(state), err
}
