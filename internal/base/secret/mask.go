// Package secret keeps secret values out of text.
package secret

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Masked stands where a secret would.
const Masked = "[secret]"

// shortest is the length below which a secret is masked only as a whole value. Hunting for "1" in running text would
// spoil the text and, by what is missing from it, give the secret away.
const shortest = 4

// Common reports whether a value is so short that it is likely to stand in other text by chance, as "true" or "eth0" do.
func Common(value string) bool { return len(value) < 8 }

// Mask hides secret values in text. Even the zero Mask hides what Within finds.
type Mask struct {
	// secrets are hidden anywhere in a text, and words only where they are all of it.
	secrets, words []string
	spellings      *strings.Replacer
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
		forms = append(forms, addressForms(secret)...)
		for line := range strings.Lines(secret) {
			if line = strings.TrimSpace(line); !heading.MatchString(line) {
				forms = append(forms, line)
			}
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
	return Mask{secrets: slices.DeleteFunc(slices.Clone(secrets), func(s string) bool { return s == "" }), spellings: strings.NewReplacer(pairs...)}
}

var plainWord = regexp.MustCompile(`^[a-z]{1,12}$`)

// With adds what Find has found. Nobody marked those, so a plain word such as "admin" is hidden only as a whole value.
func (m Mask) With(found []string) Mask {
	secrets, words := slices.Clone(m.secrets), slices.Clone(m.words)
	for _, value := range slices.Compact(slices.Sorted(slices.Values(found))) {
		if Common(value) || plainWord.MatchString(value) {
			words = append(words, value)
		} else {
			secrets = append(secrets, value)
		}
	}
	m = NewMask(secrets)
	m.words = words
	return m
}

// heading matches a line of YAML that holds no value. A secret config must not blot "kubelet:" out of every message.
var heading = regexp.MustCompile(`^[A-Za-z]+:$`)

// address matches a URL or an image's repository.
var address = regexp.MustCompile(`^(?:[a-z]+://)?(?:([^\s/@]+)@)?([\w-]+[.:][\w.:-]+)(/\S*)?$`)

// addressForms are the parts of an address that messages and derived names keep: its login, its host, and each longer
// beginning.
func addressForms(secret string) []string {
	parts := address.FindStringSubmatch(strings.TrimSpace(secret))
	if parts == nil || parts[3] == "" && !strings.Contains(secret, "://") {
		return nil
	}
	_, password, _ := strings.Cut(parts[1], ":")
	hostname, _, _ := strings.Cut(parts[2], ":")
	forms := []string{parts[1], password, hostname}
	for beginning := parts[2] + parts[3]; strings.Contains(beginning, "/"); {
		forms = append(forms, beginning)
		beginning = beginning[:strings.LastIndex(beginning, "/")]
	}
	return append(forms, parts[2])
}

// Text masks the secrets in any text.
func (m Mask) Text(text string) string {
	switch {
	case slices.Contains(m.secrets, text) || slices.Contains(m.words, text):
		return Masked
	case m.spellings != nil:
		text = m.spellings.Replace(text)
	}
	return hideWithin(text)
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
