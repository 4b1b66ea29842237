package spec

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/engine/plan"
	"github.com/hop-cluster/hop/internal/engine/runner"
	"github.com/hop-cluster/hop/internal/engine/session"
	"github.com/hop-cluster/hop/internal/spec/shape"
)

// The inputs that checking adds.
const (
	// FilesKey makes an edit to a named file a change. It is secret, since a file may hold one guessable password.
	FilesKey = "filesDigest"
	// SecretsKey notes where secrets stand. After Check, Pulumi spreads the mark of one to the whole list around it.
	// The underscores keep it out of Pulumi's display.
	SecretsKey = "__secrets"
)

const (
	plannedKey = "planned"
	valuesKey  = "values"
)

// Inputs is what one kind of resource is given. Its type's name is the resource's.
type Inputs interface {
	Common() Shared
	ID() string
	hop(Change) plan.Hop
}

// The methods below are for the kinds that need them. Relative paths start at dir.
type (
	// validator finds what is wrong with the inputs, without a cluster.
	validator interface{ validate(dir string) error }
	// fileReader names the files whose content is as much an input as their paths are.
	fileReader interface{ files() []string }
	// documentHolder has inputs that are YAML documents. It gives the values in those that are among the secrets.
	documentHolder interface {
		secretsInside(dir string, secrets []string) []string
	}
)

// Change is what a hop may need to know beyond the inputs themselves.
type Change struct {
	// Dir is the project's folder.
	Dir string
	// Previous holds the inputs of the last update that succeeded. It is nil at adoption.
	Previous Inputs
	// Stateless is true of a front end that never has those.
	Stateless bool
	// SecretValues are the leaves of `values` that are secret, and Secrets those of all inputs, now and before.
	SecretValues, Secrets []string
}

// Target is the inputs of one resource, with any front end.
type Target struct {
	Inputs
	Change
}

// Conform checks the shape of a resource's inputs, spells each in one way, and notes where their secrets stand.
func Conform[I Inputs](raw property.Map) (property.Map, []string) {
	inputs, problems := shape.Conform[I](raw.Delete(FilesKey, SecretsKey))
	if len(problems) > 0 {
		return inputs, problems
	}
	if secrets := shape.SecretPaths[I](inputs); len(secrets) > 0 {
		inputs = inputs.Set(SecretsKey, shape.Strings(secrets))
	}
	return shape.MarkSecrets(inputs), nil
}

// NewTarget decodes what Conform gave. A secret that was rotated or removed still stands on the old side of a diff, so
// those of the old inputs are masked too.
func NewTarget[I Inputs](dir string, inputs, oldInputs property.Map) (Target, error) {
	given, err := shape.Decode[I](inputs)
	return Target{given, Change{
		Dir: dir, SecretValues: append(secretsIn(inputs, valuesKey), secretsIn(oldInputs, valuesKey)...), Secrets: secretsOf(inputs, oldInputs),
	}}, err
}

// Request asks the runner for the hop. Its mask also covers the other secrets. The front end adds who asks, and its log.
func (t Target) Request(otherSecrets []string) runner.Request {
	return runner.Request{
		Hop: t.hop(t.Change), Policy: t.Common().Policy(t.Dir),
		Edit: session.Edit{Stateless: t.Stateless}, Mask: Mask(t.Inputs, t.Dir, t.Secrets, otherSecrets),
	}
}

// Mask covers the secrets of some inputs, those inside their documents, and any others.
func Mask(given any, dir string, secrets, others []string) secret.Mask {
	if holder, ok := given.(documentHolder); ok {
		secrets = slices.Concat(secrets, holder.secretsInside(dir, secrets))
	}
	return secret.NewMask(slices.Concat(secrets, others))
}

// Validate finds the mistakes that need no cluster, and gives the digest of the files that the inputs name, if any.
func (t Target) Validate(otherSecrets []string) (digest string, problems []string) {
	digest, err := t.validateOwn()
	for _, err := range each(errors.Join(err, t.Common().validatePolicy(t.Dir))) {
		problems = append(problems, Mask(t.Inputs, t.Dir, t.Secrets, otherSecrets).Text(err.Error()))
	}
	return digest, problems
}

func (t Target) validateOwn() (string, error) {
	if v, ok := t.Inputs.(validator); ok {
		if err := v.validate(t.Dir); err != nil {
			return "", err
		}
	}
	reader, ok := t.Inputs.(fileReader)
	if !ok || len(reader.files()) == 0 {
		return "", nil
	}
	digest := sha256.New()
	for _, path := range reader.files() {
		text, err := userfile.ReadIn(t.Dir, path)
		if err != nil {
			return "", fmt.Errorf("valuesFiles: %w", err)
		}
		fmt.Fprintf(digest, "%d:%s", len(text), text)
	}
	return fmt.Sprintf("%x", digest.Sum(nil)), nil
}

// each takes joined errors apart.
func each(err error) []error {
	joined, ok := err.(interface{ Unwrap() []error })
	if err == nil {
		return nil
	} else if !ok {
		return []error{err}
	}
	var all []error
	for _, err := range joined.Unwrap() {
		all = append(all, each(err)...)
	}
	return all
}

// secretsIn gives the secrets that Conform noted in one input.
func secretsIn(inputs property.Map, key string) []string {
	var paths []string
	if noted := inputs.Get(SecretsKey); noted.IsArray() {
		for _, path := range noted.AsArray().All {
			paths = append(paths, path.AsString())
		}
	}
	return shape.Leaves(property.Map{}.Set(key, inputs.Get(key)), paths)
}

// secretsOf lists the secrets of checked inputs.
func secretsOf(checked ...property.Map) (secrets []string) {
	for _, inputs := range checked {
		for key := range inputs.Keys() {
			secrets = append(secrets, secretsIn(inputs, key)...)
		}
	}
	return secrets
}
