package userfile

import "regexp"

// These match what another tool was meant to fill in before hop reads the file.
var (
	// Variable is a shell's, envsubst's or talhelper's variable.
	Variable = regexp.MustCompile(`\$\{[A-Za-z_]\w*(:?[-=?+][^}]*)?\}|^\$[A-Z][A-Z0-9_]{2,}$`)
	// Template is a Go or Jinja template.
	Template = regexp.MustCompile(`\{\{.*\}\}|\{%.*%\}`)
	// Ciphertext is a value that SOPS has encrypted, or a reference to a secret store.
	Ciphertext = regexp.MustCompile(`ENC\[AES256_GCM,|^(op|bws|vault|ref\+\w+)://|<path:[^>]+#[^>]+>`)
)
