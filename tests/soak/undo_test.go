package soak_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/tests/lab/journal"
)

// needlessUndos names the node of each change that was taken back without a reason. The only reason is a fault that
// made the first run fail, at failedAt. That run may have undone one node.
func needlessUndos(entries []journal.Entry, failedAt time.Time) (nodes []string) {
	var excused string
	for i, e := range entries {
		if e.Event != journal.Rollback && !undoesConfig(entries[:i], e, entries[i+1:]) {
			continue
		}
		if e.Time.Before(failedAt) && (excused == "" || excused == e.Node) {
			excused = e.Node
		} else {
			nodes = append(nodes, e.Node)
		}
	}
	return nodes
}

// undoesConfig reports whether an entry replaces a config that its node is given again later.
func undoesConfig(before []journal.Entry, e journal.Entry, after []journal.Entry) bool {
	applies := journal.On(e.Node, journal.ApplyConfig)
	if !applies(e) {
		return false
	}
	for _, replaced := range slices.Backward(before) {
		if applies(replaced) {
			return replaced.Config != e.Config &&
				slices.ContainsFunc(after, func(later journal.Entry) bool { return applies(later) && later.Config == replaced.Config })
		}
	}
	return false
}

func TestTheJudgeOfUndos(t *testing.T) {
	for name, c := range map[string]struct {
		// applied lists node:config. The first run fails for a fault at "|".
		applied string
		want    []string
	}{
		"a clean hop":                 {"a:new b:new", nil},
		"a config that is sent again": {"a:new a:new", nil},
		"one edit after another":      {"a:first b:first a:second b:second", nil},
		"a leftover try":              {"a:old a:new", nil},
		"an undo without a fault":     {"a:new a:old a:new b:new", []string{"a"}},
		"an undo for a fault":         {"a:new a:old | a:new b:new", nil},
		"an undo by the next run":     {"a:new | a:old a:new", []string{"a"}},
		"an undo of a finished node":  {"a:new b:new b:old a:old | a:new b:new", []string{"a"}},
		"a rollback without a fault":  {"a:rollback", []string{"a"}},
	} {
		var (
			entries  []journal.Entry
			failedAt time.Time
		)
		for i, word := range strings.Fields(c.applied) {
			at := time.Unix(int64(i), 0)
			switch node, config, _ := strings.Cut(word, ":"); config {
			case "":
				failedAt = at
			case "rollback":
				entries = append(entries, journal.Entry{Time: at, Node: node, Event: journal.Rollback})
			default:
				entries = append(entries, journal.Entry{Time: at, Node: node, Event: journal.ApplyConfig, Config: config})
			}
		}
		assert.Equal(t, c.want, needlessUndos(entries, failedAt), name)
	}
}
