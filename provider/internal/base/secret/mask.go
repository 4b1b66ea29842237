// Package secret keeps secret values out of text.
package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// Masked stands where a secret would.
const Masked = "[secret]"

// shortest is the length below which a secret is masked only as a whole value. Hunting for "1" in running text would
// spoil the text and, by what is missing from it, give the secret away.
const shortest = 4

// Mask hides secret values in text. The zero Mask hides nothing.
type Mask struct {
	whole     []string
	spellings *strings.Replacer
}

// NewMask hides each value as it is, quoted, encoded, and line by line.
func NewMask(secrets []string) Mask {
	var forms []string
	for _, secret := range secrets {
		quoted := strconv.Quote(secret)
		asJSON, _ := json.Marshal(secret)
		decoded, _ := base64.StdEncoding.Strict().DecodeString(secret)
		if len(secret) >= shortest {
			forms = append(forms, secret, quoted[1:len(quoted)-1], string(asJSON[1:len(asJSON)-1]), url.QueryEscape(secret),
				base64.StdEncoding.EncodeToString([]byte(secret)), strings.ToValidUTF8(string(decoded), ""))
		}
		for line := range strings.Lines(secret) {
			forms = append(forms, strings.TrimSpace(line))
		}
	}
	// The longest goes first, or a secret that contains another would be left half shown.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	var pairs []string
	for _, form := range forms {
		if len(form) >= shortest {
			pairs = append(pairs, form, Masked)
		}
	}
	return Mask{whole: slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return s == "" }), spellings: strings.NewReplacer(pairs...)}
}

// Text masks the secrets in any text.
func (m Mask) Text(text string) string {
	switch {
	case slices.Contains(m.whole, text):
		return Masked
	case m.spellings == nil:
		return text
	}
	return m.spellings.Replace(text)
}

// Error masks an error's message. errors.Is and errors.As still see through it.
func (m Mask) Error(err error) error {
	if err == nil {
		return nil
	}
	return maskedError{m.Text(err.Error()), err}
}

type maskedError struct {
	text  string
	cause error
}

func (e maskedError) Error() string { return e.text }
func (e maskedError) Unwrap() error { return e.cause }
