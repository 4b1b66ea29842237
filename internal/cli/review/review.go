// Package review turns the output of `pulumi preview --json` into what the reviewer of a pull request needs.
//
// It never prints a property's value. The provider's own plans are already free of secrets, and of other resources
// it gives only the names of what changes.
package review

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/urn"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/program/reinstall"
)

// Review is a preview, sorted for reading. It is also what `hop review --json` prints.
type Review struct {
	// Title, if set, heads the Markdown in the place of the preview's verdict.
	Title string `json:"-"`
	// Cluster is the name that the plans give. It is empty where there is no plan.
	Cluster string `json:"cluster,omitempty"`
	Hops    []Hop  `json:"hops"`
	// Changes are the steps that do something, hop's own among them.
	Changes []Change `json:"changes"`
	// Reinstalls are the refusals of the reinstall guard, and Allowed names the resources that were let past it.
	Reinstalls []string `json:"reinstalls"`
	Allowed    []string `json:"allowed"`
	// Rollbacks are the warnings of hops that undo the last one.
	Rollbacks []string `json:"rollbacks"`
	Warnings  []string `json:"warnings"`
	Errors    []string `json:"errors"`

	// messages are the plans and the warnings as they came.
	messages []string
}

// Hop is the plan of one of hop's resources.
type Hop struct {
	Resource string `json:"resource"`
	Headline string `json:"headline"`
	// Plan holds the rows and the diff.
	Plan     string    `json:"plan"`
	Findings []Finding `json:"findings"`
	// Undo says how to roll the hop back, and ReleaseNotes is the address of its target's notes.
	Undo         string `json:"undo,omitempty"`
	ReleaseNotes string `json:"releaseNotes,omitempty"`
}

// Finding is what a guard said. Level is warn, waived, block or refuse.
type Finding struct {
	Level string `json:"level"`
	Text  string `json:"text"`
}

// Change is one step of the preview.
type Change struct {
	Op         string   `json:"op"`
	Type       string   `json:"type"`
	Name       string   `json:"name"`
	Properties []string `json:"properties"`
}

// preview is the part of Pulumi's output that is read.
type preview struct {
	Config map[string]string
	Steps  []struct {
		Op           string
		URN          urn.URN
		DiffReasons  []string
		DetailedDiff map[string]json.RawMessage
		OldState     struct {
			RetainOnDelete bool
			// A secret input is an object.
			Inputs struct{ Chart any }
		}
	}
	Diagnostics []struct {
		URN               urn.URN
		Message, Severity string
	}
	ChangeSummary map[string]int
}

// New is the review of a preview that has said nothing yet.
func New() *Review {
	return &Review{Hops: []Hop{}, Changes: []Change{}, Reinstalls: []string{}, Allowed: []string{}, Rollbacks: []string{}, Warnings: []string{}, Errors: []string{}}
}

// Read parses a preview and judges its steps by the rule, to which the stack's own `reinstall` config is added.
func Read(input io.Reader, rule reinstall.Rule) (*Review, error) {
	p, err := parse(input)
	if err != nil {
		return nil, fmt.Errorf("the input is not the output of `pulumi preview --json`: %w", err)
	}
	if rule, err = withStackRule(rule, p); err != nil {
		return nil, err
	}
	r := New()
	r.readSteps(p, rule)
	r.readDiagnostics(p)
	return r, nil
}

func parse(input io.Reader) (preview, error) {
	var p preview
	// Windows PowerShell's ">" writes UTF-16.
	decoder := json.NewDecoder(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	switch err := decoder.Decode(&p); {
	case errors.Is(err, io.EOF):
		return p, errors.New("it is empty, so see what Pulumi printed on standard error")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return p, errors.New("it is cut short")
	case errors.As(err, new(*json.UnmarshalTypeError)):
		return p, errors.New("it is JSON of another shape")
	case err != nil:
		return p, fmt.Errorf("it is not JSON (%w)", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return p, errors.New("more follows its first JSON value, as in the events of `pulumi up --json`")
	}
	for i, step := range p.Steps {
		if step.Op == "" || !step.URN.IsValid() {
			return p, fmt.Errorf("step %d has no op or no URN", i)
		}
	}
	// A preview that ran has at least the step of the stack itself.
	if len(p.Steps) == 0 && p.ChangeSummary == nil && !p.failed() {
		return p, errors.New("it has no steps and no summary")
	}
	return p, nil
}

func (p preview) failed() bool {
	for _, diagnostic := range p.Diagnostics {
		if diagnostic.Severity == "error" {
			return true
		}
	}
	return false
}

func withStackRule(rule reinstall.Rule, p preview) (reinstall.Rule, error) {
	if len(p.Steps) == 0 {
		return rule, nil
	}
	key := p.Steps[0].URN.Project().String() + ":reinstall"
	var own reinstall.Rule
	if text := p.Config[key]; text != "" && json.Unmarshal([]byte(text), &own) != nil {
		return rule, fmt.Errorf("the stack's %s cannot be read: it must be a mapping of lists, and not secret", key)
	}
	return reinstall.Rule{
		Tasks: slices.Concat(rule.Tasks, own.Tasks), Hosts: slices.Concat(rule.Hosts, own.Hosts), Allow: slices.Concat(rule.Allow, own.Allow),
	}, nil
}

func (r *Review) readSteps(p preview, rule reinstall.Rule) {
	strict := reinstall.Rule{Tasks: rule.Tasks, Hosts: rule.Hosts}
	for _, step := range p.Steps {
		chart, _ := step.OldState.Inputs.Chart.(string)
		judged := reinstall.Step{Op: step.Op, URN: string(step.URN), Retained: step.OldState.RetainOnDelete, Chart: chart}
		if refusal := rule.JudgeStep(judged); refusal != nil {
			r.Reinstalls = addOnce(r.Reinstalls, refusal.Error())
		} else if strict.JudgeStep(judged) != nil {
			r.Allowed = addOnce(r.Allowed, step.URN.Name())
		}
		// A replacement comes as three steps, of which "replace" stands for all.
		quiet := []string{"same", "read", "refresh", "create-replacement", "delete-replaced"}
		if slices.Contains(quiet, step.Op) || step.URN.Type() == "pulumi:pulumi:Stack" {
			continue
		}
		properties := slices.Sorted(maps.Keys(step.DetailedDiff))
		if len(properties) == 0 {
			properties = append([]string{}, step.DiffReasons...)
		}
		r.Changes = append(r.Changes, Change{Op: step.Op, Type: step.URN.Type().String(), Name: step.URN.Name(), Properties: properties})
	}
}

func (r *Review) readDiagnostics(p preview) {
	for _, diagnostic := range p.Diagnostics {
		text := strings.TrimSpace(strings.TrimPrefix(diagnostic.Message, diagnostic.Severity+": "))
		name, ours := "", false
		if diagnostic.URN.IsValid() && diagnostic.URN.Type() != "pulumi:pulumi:Stack" {
			name, ours = diagnostic.URN.Name(), strings.HasPrefix(diagnostic.URN.Type().String(), "hop:")
		}
		switch {
		case diagnostic.Severity == "error", strings.HasSuffix(text, report.NotCompared):
			r.AddError(name, text)
		case diagnostic.Severity == "warning":
			r.AddWarning(name, text)
		case ours:
			r.AddPlan(name, text)
		}
	}
	if p.ChangeSummary == nil && len(r.Errors) == 0 {
		r.Errors = append(r.Errors, "The preview has no summary, so it did not run to its end.")
	}
}

func addOnce(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// Err says why the change must not be merged as it is, or is nil.
func (r *Review) Err() error {
	switch {
	case len(r.Reinstalls) > 0:
		return errors.New("[reinstall] this change would reinstall or reconfigure a node, remove Cilium, or replace the cluster's secrets")
	case len(r.Errors) > 0:
		return errors.New("the preview failed")
	}
	return nil
}
