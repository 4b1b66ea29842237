package compat_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/model/catalog/catalogtest"
	"github.com/hop-cluster/hop/internal/model/cluster"
	"github.com/hop-cluster/hop/internal/model/version"
	"github.com/hop-cluster/hop/internal/rules/compat"
)

func TestHowFarBehind(t *testing.T) {
	cat := catalogtest.Load(t, "")
	for runs, want := range map[string]string{
		"talos 1.14.2":       "no; until 1.15 is out",
		"talos 1.13.5":       "6 patches, 1 minor; ended",
		"kubernetes 1.34.11": "1 patch, 3 minors; ended 2026-10-27",
		"kubernetes 1.36.9":  "1 minor; until 2027-06-28",
		"kubernetes 1.37.1":  "no; until 2027-10-28",
		"rook 1.20.0":        "patches not known; not known",
		"kubernetes 1.24.3":  "13 minors; ended",
		"cilium 1.19.8":      "1 minor; until 1.22 is out",
		"flux 2.9.0":         "patches not known; until 2.12 is out",
	} {
		name, v, _ := strings.Cut(runs, " ")
		behind := compat.HowFarBehind(cat.Components[cluster.Component(name)], version.MustParse(v), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
		assert.Equal(t, want, behind.Lag()+"; "+behind.Support(), runs)
	}
}
