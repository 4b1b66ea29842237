package provider

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	p "github.com/pulumi/pulumi-go-provider"
	"github.com/pulumi/pulumi/sdk/v3/go/property"

	"github.com/hop-cluster/hop/internal/base/secret"
	"github.com/hop-cluster/hop/internal/base/userfile"
	"github.com/hop-cluster/hop/internal/spec/shape"
)

// The inputs that Check adds.
const (
	// filesKey makes an edit to a named file a change. It is secret, since a file may hold one guessable password.
	filesKey = "filesDigest"
	// secretsKey notes where secrets stand. After Check, Pulumi spreads the mark of one to the whole list around it.
	// The underscores keep it out of Pulumi's display.
	secretsKey = "__secrets"
)

// Check finds all that can be found without a cluster, and spells each input in one way.
func (r resource[I]) Check(_ context.Context, req p.CheckRequest) (p.CheckResponse, error) {
	inputs, problems := shape.Conform[I](req.Inputs.Delete(filesKey, secretsKey))
	if len(problems) > 0 {
		return p.CheckResponse{Inputs: inputs, Failures: failures(problems)}, nil
	}
	secrets := shape.SecretPaths[I](inputs)
	if len(secrets) > 0 {
		inputs = inputs.Set(secretsKey, shape.Strings(secrets))
	}
	inputs = shape.MarkSecrets(inputs)
	if len(shape.Unknown(inputs.Delete(plannedKey))) > 0 {
		// Pulumi checks again in the update, when all is known.
		return p.CheckResponse{Inputs: inputs}, nil
	}

	given, err := shape.Decode[I](inputs)
	if err != nil {
		return p.CheckResponse{}, err
	}
	digest, ownErr := checkOwn(given)
	if digest != "" {
		inputs = inputs.Set(filesKey, property.New(digest).WithSecret(true))
	}
	for _, err := range each(errors.Join(ownErr, given.shared().validatePolicy())) {
		problems = append(problems, r.cluster.maskFor(given, secretsOf(inputs)).Text(err.Error()))
	}
	return p.CheckResponse{Inputs: inputs, Failures: failures(problems)}, nil
}

// checkOwn validates the inputs that are a resource's own, and gives the digest of the files that they name, if any.
func checkOwn(given any) (string, error) {
	if v, ok := given.(validator); ok {
		if err := v.validate(); err != nil {
			return "", err
		}
	}
	reader, ok := given.(fileReader)
	if !ok || len(reader.files()) == 0 {
		return "", nil
	}
	digest := sha256.New()
	for _, path := range reader.files() {
		text, err := userfile.Read(path)
		if err != nil {
			return "", err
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

// failures name no property, because Pulumi would print its whole value. Each problem starts with its path instead.
func failures(problems []string) []p.CheckFailure {
	var all []p.CheckFailure
	for _, problem := range problems {
		all = append(all, p.CheckFailure{Reason: problem})
	}
	return all
}

// secretsIn gives the secrets that Check noted in one input.
func secretsIn(inputs property.Map, key string) []string {
	var paths []string
	if noted := inputs.Get(secretsKey); noted.IsArray() {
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

// maskFor is the one mask of a call: for the provider's secret settings, the secrets of its inputs, and those inside them.
func (c *connection) maskFor(given any, secrets []string) secret.Mask {
	if holder, ok := given.(documentHolder); ok {
		secrets = slices.Concat(secrets, holder.secretsInside(secrets))
	}
	return secret.NewMask(slices.Concat(secrets, c.secrets))
}
