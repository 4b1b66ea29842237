package spelling

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOnlyACloseWordIsHinted(t *testing.T) {
	known := []string{"only", "skip", "order", "kubeVersion", "at"}
	for word, meant := range map[string]string{
		"window": "", "x": "", "": "", "ONLY": "only", "odrer": "order", "ta": "at", "skipNodes": "skip", "kubernetesVersion": "kubeVersion",
	} {
		assert.Equal(t, meant, Nearest(word, known), word)
	}
	assert.EqualError(t, Unknown("key", "window", known), `unknown key "window"; the choices are at, kubeVersion, only, order, skip`)
}
