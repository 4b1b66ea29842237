package secret_test

import (
	"errors"
	"fmt"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/hop-cluster/hop/internal/base/secret"
)

func TestASecretDocumentIsMaskedLineByLine(t *testing.T) {
	mask := secret.NewMask([]string{"kubelet:\r\n  token: abc\r\n"})
	assert.Equal(t, "kubelet: near [secret]", mask.Text("kubelet: near token: abc"))
}

func TestMaskedErrorsKeepTheirCause(t *testing.T) {
	err := secret.NewMask([]string{"hunter2", "", "1"}).Error(fmt.Errorf("line 1: hunter2: %w", fs.ErrNotExist))
	assert.EqualError(t, err, "line 1: [secret]: file does not exist")
	assert.True(t, errors.Is(err, fs.ErrNotExist))
	assert.NoError(t, secret.Mask{}.Error(nil))
}
