package review_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/hop-cluster/hop/internal/cli/review"
	"github.com/hop-cluster/hop/internal/rules/guard"
	"github.com/hop-cluster/hop/internal/rules/report"
	"github.com/hop-cluster/hop/program/reinstall"
)

const (
	prefix   = "urn:pulumi:home::infra::"
	stackURN = prefix + "pulumi:pulumi:Stack::infra-home"
	talosURN = prefix + "hop:index:TalosVersion::talos"
	taskURN  = prefix + "ovh:Dedicated/serverReinstallTask:ServerReinstallTask::image"
	hostURN  = prefix + "hcloud:index/server:Server::cp-1"
)

type step struct {
	Op          string   `json:"op"`
	URN         string   `json:"urn"`
	DiffReasons []string `json:"diffReasons"`
}

type diagnostic struct {
	URN      string `json:"urn"`
	Message  string `json:"message"`
	Severity string `json:"severity"`
}

type preview struct {
	Config        map[string]string `json:"config"`
	Steps         []step            `json:"steps"`
	Diagnostics   []diagnostic      `json:"diagnostics"`
	ChangeSummary map[string]int    `json:"changeSummary"`
}

func read(t *testing.T, p preview, rule reinstall.Rule) *review.Review {
	t.Helper()
	p.Steps, p.ChangeSummary = append([]step{{Op: "same", URN: stackURN}}, p.Steps...), map[string]int{"same": 1}
	text, err := json.Marshal(p)
	require.NoError(t, err)
	r, err := review.Read(strings.NewReader(string(text)), rule)
	require.NoError(t, err)
	return r
}

// planned is a plan as the provider logs it.
func planned(detail string, findings ...guard.Finding) diagnostic {
	plan := report.Plan{
		Headline: "Talos v1.13.11 -> v1.14.2: 7 nodes, one at a time", Rows: []report.Row{{Label: "order", Text: "cp-2, cp-1"}}, Detail: detail,
		Verdict: guard.Evaluate(guard.Hop{Component: "talos", Target: "v1.14.2"}, findings, nil),
	}
	return diagnostic{talosURN, plan.String() + "\n", "info"}
}

func TestABlockedHop(t *testing.T) {
	r := read(t, preview{
		Steps: []step{{"update", talosURN, []string{"targetVersion"}}},
		Diagnostics: []diagnostic{
			{stackURN, "go: downloading something\n", "info#err"},
			{stackURN, "warning: a key has no effect\n", "warning"},
			planned("+ fuse3",
				guard.Finding{Guard: guard.EtcdOneWay, Level: guard.Warn, Seen: "etcd 3.6 -> 3.7."},
				guard.Finding{Guard: guard.DrainBlocked, Level: guard.Block, Subject: "db/pg", Seen: "It never allows a drain.", Next: "Add an instance."}),
			{talosURN, "error: Preview failed: stopped by [drain-blocked]\n", "error"},
		},
	}, reinstall.Rule{})

	assert.EqualError(t, r.Err(), "the preview failed")
	assert.Equal(t, strings.ReplaceAll(`## hop: do not merge, the preview failed

### Errors

'''text
talos: Preview failed: stopped by [drain-blocked]
'''

### Talos v1.13.11 -\> v1.14.2\: 7 nodes, one at a time

'''text
  warn    [etcd-one-way] etcd 3.6 -> 3.7.
  block   [drain-blocked] db/pg: It never allows a drain.
          Add an instance.
          To go ahead all the same, add this to waivers, with your reason:
          - {guard: drain-blocked, component: talos, target: "v1.14.2", subject: "db/pg", reason: ""}
'''

'''text
verdict stopped by [drain-blocked]
order   cp-2, cp-1
+ fuse3
'''

### Warnings

'''text
a key has no effect
'''

### Resources

| Step | Resource | Type | Changes |
|---|---|---|---|
| update | talos | hop\:index\:TalosVersion | targetVersion |`, "'''", "```"), r.Markdown())
}

func TestNoChanges(t *testing.T) {
	r := read(t, preview{Steps: []step{{Op: "same", URN: taskURN}}}, reinstall.Rule{})
	assert.NoError(t, r.Err())
	assert.Equal(t, "## hop: no changes", r.Markdown())
}

func TestReinstalls(t *testing.T) {
	replace := func(urn string) []step {
		return []step{{Op: "create-replacement", URN: urn}, {Op: "replace", URN: urn}, {Op: "delete-replaced", URN: urn}}
	}
	for name, test := range map[string]struct {
		preview          preview
		rule             reinstall.Rule
		refused, allowed int
	}{
		"a known task":        {preview: preview{Steps: replace(taskURN)}, refused: 1},
		"an unknown host":     {preview: preview{Steps: replace(hostURN)}},
		"a host by flag":      {preview: preview{Steps: replace(hostURN)}, rule: reinstall.Rule{Hosts: []string{"hcloud:index/server:Server"}}, refused: 1},
		"a host by config":    {preview: preview{Steps: replace(hostURN), Config: map[string]string{"infra:reinstall": `{"hosts":["hcloud:index/server:Server"]}`}}, refused: 1},
		"allowed, and saying": {preview: preview{Steps: replace(taskURN), Config: map[string]string{"infra:reinstall": `{"allow":["image"]}`}}, allowed: 1},
	} {
		t.Run(name, func(t *testing.T) {
			r := read(t, test.preview, test.rule)
			assert.Len(t, r.Reinstalls, test.refused)
			assert.Len(t, r.Allowed, test.allowed)
			assert.Len(t, r.Changes, 1)
			assert.Equal(t, test.refused > 0, r.Err() != nil)
			assert.Equal(t, test.refused > 0, strings.Contains(r.Markdown(), "[reinstall] "))
		})
	}
}

func TestTextFromTheClusterStaysText(t *testing.T) {
	const markup = "``` <b>@team</b> [a](b) | \x1b[31m"
	r := read(t, preview{
		Steps:       []step{{"update", talosURN + markup, []string{markup}}},
		Diagnostics: []diagnostic{{talosURN, markup + "\n```\n# " + markup, "info"}, {talosURN, "\n````\n" + markup, "warning"}},
	}, reinstall.Rule{})

	fence := ""
	for line := range strings.SplitSeq(r.Markdown(), "\n") {
		assert.NotContains(t, line, "\x1b")
		switch {
		case fence == "" && strings.HasPrefix(line, "```"):
			fence = strings.TrimSuffix(line, "text")
		case fence != "" && strings.HasPrefix(strings.TrimSpace(line), fence):
			fence = ""
		case fence == "":
			assert.NotRegexp(t, "(^|[^\\\\])[<@\\[`]", line)
		}
	}
	assert.Empty(t, fence, "a fence was left open")
}

func TestALongDiffIsCutAndItsFindingsAreNot(t *testing.T) {
	finding := guard.Finding{Guard: guard.Outage, Level: guard.Warn, Seen: "The site will be down."}
	text := read(t, preview{Diagnostics: []diagnostic{planned(strings.Repeat("~ a field that changes\n", 9000), finding)}}, reinstall.Rule{}).Markdown()
	assert.Less(t, len(text), 65536)
	assert.Contains(t, text, "<details><summary>Plan and diff, 9002 lines</summary>")
	assert.Contains(t, text, "(6954 lines cut to fit; a terminal shows all)")
	assert.Contains(t, text, "[outage] The site will be down.")
}

func TestInputThatIsNoPreview(t *testing.T) {
	for input, want := range map[string]string{
		"":                                     "it is empty, so see what Pulumi printed on standard error",
		"Previewing update (home):":            "it is not JSON (invalid character 'P' looking for beginning of value)",
		`{"steps": [{"op": "same"`:             "it is cut short",
		`[1]`:                                  "it is JSON of another shape",
		`null`:                                 "it has no steps and no summary",
		`{"version": 3, "deployment": {}}`:     "it has no steps and no summary",
		`{"steps": [{"run": "make"}]}`:         "step 0 has no op or no URN",
		`{"steps": [{"op": "a", "urn": "b"}]}`: "step 0 has no op or no URN",
		"{\"sequence\": 0}\n{\"sequence\": 1}": "more follows its first JSON value, as in the events of `pulumi up --json`",
	} {
		_, err := review.Read(strings.NewReader(input), reinstall.Rule{})
		assert.EqualError(t, err, "the input is not the output of `pulumi preview --json`: "+want)
	}
}

func TestAPreviewThatDidNotEndFails(t *testing.T) {
	text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(`{"steps": [{"op": "same", "urn": "` + stackURN + `"}]}`)
	require.NoError(t, err)
	r, err := review.Read(strings.NewReader(text), reinstall.Rule{})
	require.NoError(t, err, "PowerShell's UTF-16 is read")
	assert.EqualError(t, r.Err(), "the preview failed")
}

func TestAPreviewThatUninstallsCiliumOrAppliesAConfigAgainIsRefused(t *testing.T) {
	for step, refused := range map[string]bool{
		`"op": "delete", "urn": "urn:pulumi:a::b::cilium:index/install:Install::cni"`:                                                true,
		`"op": "delete", "urn": "urn:pulumi:a::b::cilium:index/install:Install::cni", "oldState": {"retainOnDelete": true}`:          false,
		`"op": "delete", "urn": "urn:pulumi:a::b::kubernetes:helm.sh/v3:Release::cni", "oldState": {"inputs": {"chart": "cilium"}}`:  true,
		`"op": "delete", "urn": "urn:pulumi:a::b::kubernetes:helm.sh/v3:Release::web", "oldState": {"inputs": {"chart": {"a": ""}}}`: false,
		`"op": "update", "urn": "urn:pulumi:a::b::talos:machine/configurationApply:ConfigurationApply::cp-1"`:                        true,
		`"op": "create", "urn": "urn:pulumi:a::b::talos:machine/configurationApply:ConfigurationApply::cp-2"`:                        false,
	} {
		r, err := review.Read(strings.NewReader(`{"changeSummary": {}, "steps": [{`+step+`}]}`), reinstall.Rule{})
		require.NoError(t, err)
		assert.Equal(t, refused, r.Err() != nil, step)
	}
}
