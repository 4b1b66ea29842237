package chart

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHelmsListsOfErrorsBeginWithACause(t *testing.T) {
	for said, want := range map[string]string{
		"1 error occurred:\n\t* refused\n\n":                         "refused",
		"failed to create: 1 error occurred:\n\t* refused\n\n":       "failed to create: refused",
		"failed: 2 errors occurred:\n\t* no answer\n\t* refused\n\n": "failed: no answer\nrefused",
	} {
		assert.EqualError(t, plain(errors.New(said)), want)
	}
}
