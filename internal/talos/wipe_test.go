package talos

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAResetWithoutPartitionsIsNeverSent(t *testing.T) {
	sent := errors.New("it was about to be sent")
	c := &Client{BeforeChange: func(context.Context) error { return sent }}
	assert.ErrorContains(t, c.Reset(t.Context(), "192.0.2.1", nil), "would wipe the whole disk")
	assert.ErrorIs(t, c.Reset(t.Context(), "192.0.2.1", []string{"EPHEMERAL"}), sent)
}
