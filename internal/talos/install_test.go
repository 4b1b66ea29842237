package talos

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnInstallIsFoundInTheLogs(t *testing.T) {
	const (
		image = "factory.example:5000/installer/3765:v1.14.2"
		probe = "starting upgrade: installer_image=" + noSuchInstaller + ", disk=/dev/sda\n"
	)
	for log, want := range map[string]bool{
		"user: warning: [2027-01-04T10:00:00Z]: [talos] starting upgrade: installer_image=" + image + ", disk=/dev/sda\n" + probe:     true,
		`2027-01-04T10:00:00Z INFO starting upgrade {"service": "lifecycle", "installer_image": "` + image + `", "disk": "/dev/sda"}`: true,
		"starting installation: installer_image=" + image + ", disk=/dev/sda\n":                                                       false,
		probe: false,
	} {
		assert.Equal(t, want, showsInstall([]byte(log)), log)
	}
}
