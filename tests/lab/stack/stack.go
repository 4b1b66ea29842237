package stack

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"
	"go.yaml.in/yaml/v3"
)

// Stack is a scratch stack of one project.
type Stack struct {
	// Name is unique, so that labs can share a project's folder.
	Name string
	// Dir is the project's folder, and Project its name.
	Dir, Project string

	crypter func() (config.Crypter, error)
}

// settings is a stack's file.
type settings struct {
	Salt   string         `yaml:"encryptionsalt"`
	Config map[string]any `yaml:"config,omitempty"`
	Rest   map[string]any `yaml:",inline"`
}

// NewStack makes and selects a stack of the project in dir. Remove takes its file out of that folder again.
func (w *Workspace) NewStack(ctx context.Context, dir string) (*Stack, error) {
	var project struct{ Name string }
	if err := readYAML(filepath.Join(dir, "Pulumi.yaml"), &project); err != nil {
		return nil, err
	}
	s := &Stack{Name: "lab-" + strings.ToLower(rand.Text()[:8]), Dir: dir, Project: project.Name}
	s.crypter = sync.OnceValues(s.deriveKey)

	cmd := w.Command(ctx, "pulumi", "stack", "init", s.Name, "--non-interactive")
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		s.Remove()
		return nil, fmt.Errorf("pulumi stack init: %w\n%s", err, out)
	}
	return s, nil
}

// File is the path of the stack's config.
func (s *Stack) File() string { return filepath.Join(s.Dir, "Pulumi."+s.Name+".yaml") }

// Remove deletes the stack's file. Its state lies in the lab's folder, and goes with that.
func (s *Stack) Remove() { _ = os.Remove(s.File()) }

// Set edits the stack's file. A key without a namespace is the project's, and a nil value removes it.
func (s *Stack) Set(values map[string]any) error {
	var file settings
	if err := readYAML(s.File(), &file); err != nil {
		return err
	}
	if file.Config == nil {
		file.Config = map[string]any{}
	}
	for key, value := range values {
		if !strings.Contains(key, ":") {
			key = s.Project + ":" + key
		}
		if file.Config[key] = value; value == nil {
			delete(file.Config, key)
		}
	}
	text, err := yaml.Marshal(file)
	if err != nil {
		return err
	}
	return os.WriteFile(s.File(), text, 0o600)
}

// Secret is an encrypted string. It may stand for a whole value, or for a leaf of one.
type Secret struct {
	Secure string `yaml:"secure"`
}

// Encrypt does to a string what `pulumi config set --secret` does.
func (s *Stack) Encrypt(ctx context.Context, plain string) (Secret, error) {
	crypter, err := s.crypter()
	if err != nil {
		return Secret{}, err
	}
	secure, err := crypter.EncryptValue(ctx, plain)
	return Secret{Secure: secure}, err
}

func (s *Stack) deriveKey() (config.Crypter, error) {
	var file settings
	if err := readYAML(s.File(), &file); err != nil {
		return nil, err
	}
	encoded, _, _ := strings.Cut(strings.TrimPrefix(file.Salt, "v1:"), ":")
	salt, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil {
		return nil, fmt.Errorf("%s: encryptionsalt: %w", s.File(), err)
	}
	return config.NewSymmetricCrypterFromPassphrase(passphrase, salt), nil
}

func readYAML(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
