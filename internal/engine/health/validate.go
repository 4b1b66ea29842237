package health

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/hop-cluster/hop/internal/engine/hook"
	"github.com/hop-cluster/hop/internal/model/expr"
	"github.com/hop-cluster/hop/internal/model/policy"
)

// Validate names every check that could not run.
func Validate(checks []policy.Check) error {
	var errs []error
	for i, check := range checks {
		twin := slices.IndexFunc(checks[:i], func(other policy.Check) bool { return other.Name == check.Name })
		switch err := validate(check); {
		case strings.TrimSpace(check.Name) == "":
			errs = append(errs, fmt.Errorf("checks[%d]: name is missing", i))
		case twin >= 0:
			errs = append(errs, fmt.Errorf("checks[%d] %q: checks[%d] has the same name", i, check.Name, twin))
		case err != nil:
			errs = append(errs, fmt.Errorf("checks[%d] %q: %w", i, check.Name, err))
		}
	}
	return errors.Join(errs...)
}

func validate(check policy.Check) error {
	var (
		kinds []string
		err   error
	)
	if check.Object != nil {
		kinds, err = append(kinds, "object"), validateObject(check.Object)
	}
	if check.NodeFile != nil {
		kinds, err = append(kinds, "nodeFile"), validateNodeFile(check.NodeFile)
	}
	if check.HTTP != nil {
		kinds, err = append(kinds, "http"), validateHTTP(check.HTTP)
	}
	if check.PodExec != nil {
		kinds, err = append(kinds, "podExec"), validatePodExec(check.PodExec)
	}
	if check.Network != nil {
		kinds, err = append(kinds, "network"), validateNetwork(check)
	}
	if check.Command != nil {
		kinds, err = append(kinds, "command"), hook.Command(*check.Command).Validate()
	}
	if check.Alerts != nil {
		kinds, err = append(kinds, "alerts"), check.Alerts.Validate()
	}
	switch {
	case len(kinds) == 0:
		return errors.New("give one of object, nodeFile, http, podExec, network, command and alerts")
	case len(kinds) > 1:
		return fmt.Errorf("it has %s; make a check of each", strings.Join(kinds, " and "))
	case check.Timeout < 0:
		return errors.New("timeout must be positive")
	case err != nil:
		return fmt.Errorf("%s: %w", kinds[0], err)
	}
	return nil
}

func validateObject(check *policy.ObjectCheck) error {
	if check.APIVersion == "" || check.Kind == "" || check.Expression == "" {
		return errors.New("apiVersion, kind and expression are all required")
	}
	if _, err := schema.ParseGroupVersion(check.APIVersion); err != nil {
		return fmt.Errorf("apiVersion %q should read like v1 or apps/v1", check.APIVersion)
	}
	if _, err := expr.Check(check.Expression); err != nil {
		return fmt.Errorf("expression: %w", err)
	}
	return validateScope(check.Namespace, check.Selector)
}

func validateNodeFile(check *policy.NodeFileCheck) error {
	if !path.IsAbs(check.Path) {
		return fmt.Errorf("path %q must start with /", check.Path)
	}
	return nil
}

func validateHTTP(check *policy.HTTPCheck) error {
	address, err := url.Parse(check.URL)
	switch {
	case err != nil || address.Hostname() == "" || (address.Scheme != "http" && address.Scheme != "https"):
		return errors.New("url should read like https://host/path")
	case check.Status != 0 && (check.Status < 200 || check.Status > 599):
		return fmt.Errorf("status %d is not between 200 and 599", check.Status)
	}
	return nil
}

func validatePodExec(check *policy.PodExecCheck) error {
	if check.Namespace == "" || strings.TrimSpace(check.Selector) == "" || len(check.Command) == 0 {
		return errors.New("namespace, selector and command are all required")
	}
	return validateScope(check.Namespace, check.Selector)
}

func validateNetwork(check policy.Check) error {
	for _, name := range check.Network.Resolve {
		if len(validation.IsDNS1123Subdomain(strings.ToLower(strings.TrimSuffix(name, ".")))) > 0 {
			return fmt.Errorf("resolve: %q is no DNS name", name)
		}
	}
	if within := check.Network.Within; within < 0 || (check.Timeout > 0 && within > check.Timeout) {
		return errors.New("within must be positive, and no longer than the check's timeout")
	}
	return validateScope(check.Network.Namespace, "")
}

func validateScope(namespace, selector string) error {
	if namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return fmt.Errorf("%q is no namespace name", namespace)
	}
	if _, err := labels.Parse(selector); err != nil {
		return fmt.Errorf("selector: %w", err)
	}
	return nil
}
