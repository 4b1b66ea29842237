package guard

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/hop-cluster/hop/internal/model/version"
)

// oldestEmulated is the first minor that a newer one can emulate (KEP-4330).
var oldestEmulated = version.Line{Major: 1, Minor: 31}

const withoutTrial = "set trial (kubeTrial) to false, and make the hop for good"

// TrialHop is a minor hop of Kubernetes that is to stay open.
type TrialHop struct {
	From version.Line
	// Final names the components that run the new minor as itself already.
	Final        []string
	CommandLines []CommandLine
	// AlphaGates are the feature gates that the API server calls alpha. It is nil if that could not be read.
	AlphaGates []string
}

// TrialPossible refuses a trial that could not be taken back.
func TrialPossible(hop TrialHop) (findings []Finding) {
	refuse := func(subject, seen, next string) {
		if finding := (Finding{Guard: Trial, Level: Refuse, Subject: subject, Seen: seen, Next: next}); !slices.Contains(findings, finding) {
			findings = append(findings, finding)
		}
	}
	if hop.From.Less(oldestEmulated) {
		refuse("", fmt.Sprintf("Kubernetes emulates no minor before %s, and this hop starts from %s.", oldestEmulated, hop.From), "To go on, "+withoutTrial+".")
	}
	if len(hop.Final) > 0 {
		refuse("", fmt.Sprintf("It is too late for a trial: the new minor runs without emulation as %s.", strings.Join(hop.Final, ", ")), "To go on, "+withoutTrial+".")
	}
	for _, line := range hop.CommandLines {
		for _, feature := range alphaFeatures(line.Args, hop.AlphaGates) {
			refuse(fmt.Sprintf("%s %s", line.Process, feature), "It turns on an alpha feature, which Kubernetes does not support under emulation.",
				"Turn it off in the machine config first, or "+withoutTrial+".")
		}
	}
	return findings
}

// alphaFeatures counts every gate that is turned on as alpha, where their stages are not known.
func alphaFeatures(args, alphaGates []string) (features []string) {
	for _, arg := range args {
		flag, list, _ := strings.Cut(flagName(arg), "=")
		for item := range strings.SplitSeq(list, ",") {
			key, setting, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(item), "kube:"), "=")
			switch on, _ := strconv.ParseBool(cmp.Or(strings.TrimSpace(setting), "true")); {
			case !on:
			case flag == "--feature-gates" && (key == "AllAlpha" || alphaGates == nil || slices.Contains(alphaGates, key)):
				features = append(features, "feature gate "+key)
			case flag == "--runtime-config" && (key == "api/all" || strings.Contains(key, "alpha")):
				features = append(features, "runtime config "+key)
			}
		}
	}
	return features
}

// TrialDowngrade blocks a target that is older than the binaries on trial, from a stack that does not take its own trial back.
func TrialDowngrade(onTrial, target version.Version) Finding {
	return Finding{
		Guard: UnexpectedDowngrade, Level: Block,
		Seen: fmt.Sprintf("Kubernetes %s is on trial. The target, %s, is older, and is not where the trial came from.", onTrial.Tag(), target.Tag()),
		Next: fmt.Sprintf("If the config is stale, set %s, and trial (kubeTrial) to true.", onTrial.Tag()),
	}
}
