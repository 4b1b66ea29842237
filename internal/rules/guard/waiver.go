package guard

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hop-cluster/hop/internal/base/spelling"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/policy"
	"github.com/hop-cluster/hop/internal/model/version"
)

// Hop is what a waiver has to name.
type Hop struct {
	Component cluster.Component
	// Target is the version, for a hop that changes it, or else the digest of the change.
	Target string
	// Digest, if any, may be named in place of the version.
	Digest string
}

// Ruling is a finding, and the waiver that lets the hop pass it, if there is one.
type Ruling struct {
	Finding
	Waiver *policy.Waiver
	// Lacks says why a waiver that names this finding does not hold.
	Lacks string
}

// Stops reports whether the finding stands between the operator and the hop.
func (r Ruling) Stops() bool { return r.Level != Warn && r.Waiver == nil }

// Verdict is all findings of a hop, weighed against its waivers.
type Verdict struct {
	Hop Hop
	// Rulings come in a stable order, the gravest last, where a terminal leaves them in view.
	Rulings []Ruling
	Unused  []policy.Waiver
}

// Evaluate applies the waivers. Those for other components are not its business.
func Evaluate(hop Hop, findings []Finding, waivers []policy.Waiver) Verdict {
	verdict := Verdict{Hop: hop}
	used := make([]bool, len(waivers))
	for _, finding := range findings {
		ruling := Ruling{Finding: finding}
		if slices.ContainsFunc(verdict.Rulings, func(r Ruling) bool { return r.Finding == finding }) {
			continue
		}
		for i, waiver := range waivers {
			if !hop.names(waiver) || waiver.Guard != string(finding.Guard) || (waiver.Subject != "" && waiver.Subject != finding.Subject) {
				continue
			}
			used[i] = true
			switch {
			case finding.Level == Refuse:
				ruling.Lacks = "A refusal cannot be waived."
			case finding.Level == Block && finding.NeedsCheck && waiver.Check == "":
				ruling.Lacks = "Its waiver must name a check that exercises it."
			case waiver.Problems != "" && len(uncovered(waiver, finding)) > 0:
				ruling.Lacks = "Its waiver does not cover " + strings.Join(uncovered(waiver, finding), ", ") + "."
			case waiver.Problems == "" && waiver.UsedBefore && finding.SinceHopBegan:
				ruling.Lacks = "Its waiver is older than this problem, and does not cover it."
			default:
				ruling.Waiver = &waivers[i]
			}
		}
		verdict.Rulings = append(verdict.Rulings, ruling)
	}
	slices.SortStableFunc(verdict.Rulings, func(a, b Ruling) int { return cmp.Compare(a.weight(), b.weight()) })

	for i, waiver := range waivers {
		if !used[i] && waiver.Component == hop.Component {
			verdict.Unused = append(verdict.Unused, waiver)
		}
	}
	return verdict
}

// uncovered lists the problems of a finding that a waiver does not name.
func uncovered(waiver policy.Waiver, finding Finding) []string {
	named := splitProblems(waiver.Problems)
	return slices.DeleteFunc(splitProblems(finding.Problems), func(problem string) bool { return slices.Contains(named, problem) })
}

func splitProblems(text string) (problems []string) {
	for problem := range strings.SplitSeq(text, ",") {
		if problem = strings.TrimSpace(problem); problem != "" {
			problems = append(problems, problem)
		}
	}
	return problems
}

func (h Hop) names(waiver policy.Waiver) bool {
	if waiver.Component != h.Component {
		return false
	}
	named, err := version.Parse(waiver.Target)
	if err == nil {
		target, _ := version.Parse(h.Target)
		return named == target
	}
	digest := strings.TrimSpace(waiver.Target)
	return digest != "" && (digest == h.Target || digest == h.Digest)
}

func (r Ruling) weight() int {
	if !r.Stops() {
		return 0
	}
	return slices.Index([]Level{Warn, Block, Refuse}, r.Level)
}

// Stopping are the rulings that stand in the way.
func (v Verdict) Stopping() []Ruling {
	return slices.DeleteFunc(slices.Clone(v.Rulings), func(r Ruling) bool { return !r.Stops() })
}

// Waives reports whether a waiver holds for the finding.
func (v Verdict) Waives(finding Finding) bool {
	return slices.ContainsFunc(v.Rulings, func(r Ruling) bool {
		return r.Waiver != nil && r.Guard == finding.Guard && r.Subject == finding.Subject && r.SinceHopBegan == finding.SinceHopBegan
	})
}

// WaiverFor is the entry to paste under `waivers`. Its reason is left for the operator, and is required.
func (h Hop) WaiverFor(finding Finding) string {
	entry := fmt.Sprintf("- {guard: %s, component: %s, target: %q", finding.Guard, h.Component, h.Target)
	if finding.Subject != "" {
		entry += fmt.Sprintf(", subject: %q", finding.Subject)
	}
	if finding.Problems != "" {
		entry += fmt.Sprintf(", problems: %q", finding.Problems)
	}
	if finding.NeedsCheck {
		entry += `, check: ""`
	}
	return entry + `, reason: ""}`
}

// Soften turns the findings of some guards into warnings, but for refusals.
func Soften(findings []Finding, guards ...Name) {
	for i, finding := range findings {
		if finding.Level == Block && slices.Contains(guards, finding.Guard) {
			findings[i].Level = Warn
		}
	}
}

// ValidateWaivers names each waiver that could never hold.
func ValidateWaivers(waivers []policy.Waiver, checks []policy.Check) error {
	var checkNames []string
	for _, check := range checks {
		checkNames = append(checkNames, check.Name)
	}
	var errs []error
	for i, waiver := range waivers {
		if err := validateWaiver(waiver, checkNames); err != nil {
			errs = append(errs, fmt.Errorf("waivers[%d]: %w", i, err))
		}
	}
	return errors.Join(errs...)
}

func validateWaiver(waiver policy.Waiver, checks []string) error {
	target := strings.TrimSpace(waiver.Target)
	switch {
	case !slices.Contains(Names(), Name(waiver.Guard)):
		return spelling.Unknown("guard", waiver.Guard, Names())
	case waiver.Component == "":
		return errors.New("it has no component: write talos, kubernetes, cilium, machine-config, os-packages or an add-on's name")
	case target == "":
		return errors.New("it has no target: write the one version, or the printed digest, that it holds for")
	case strings.TrimSpace(waiver.Reason) == "":
		return fmt.Errorf("the waiver of %s has no reason: write down why this hop is safe all the same", waiver.Guard)
	case waiver.Check != "" && !slices.Contains(checks, waiver.Check):
		return spelling.Unknown("check", waiver.Check, checks)
	case strings.Contains(target, "."):
		_, err := version.Parse(target)
		return err
	}
	return nil
}
