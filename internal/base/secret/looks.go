package secret

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// This file is the one test for what looks secret although nobody has marked it.

var (
	word = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
	// acronym ends where the next word begins, as in APIKey.
	acronym = regexp.MustCompile(`([A-Z])([A-Z][a-z])`)
	// The expressions below match the words of a name, in lower case and joined by spaces.
	format     = regexp.MustCompile(`( (value|data|b|base|hash|string|json|plain|text))+$`)
	holdsValue = regexp.MustCompile(`(password|passwd|passphrase|token|secret|credentials?|(api|auth|access|secret|private)key|\b(pass|pwd|creds|psk|dsn|salt|authorization)|` +
		`\b(private|secret|access|api|auth|encrypt(ion)?|signing|licen[cs]e|master|(pre)?shared|account|app(lication)?|client|routing|service|session|` +
		`storage|admin|root|unseal|hmac|jwt|subscription|integration|gossip|ssh) key|secret key base|(webhook|slack api) url)$`)
	holdsName = regexp.MustCompile(`\b(existing|use|create|generate|automount|enable|proxy pass)\b|` +
		`\b(pull|tls|certs?|certificate|ca|config|from|external|env|password|token|credentials?|key|keys) secret$`)
	variableKey = regexp.MustCompile(`^[A-Z0-9_]+_KEY$`)
)

// stems spare most text the expressions, which read only a few megabytes a second. Every secret's name has one.
var stems = strings.Fields("pass pwd token secret cred key psk dsn salt authorization webhook slack")

func containsAny(text string, parts []string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// Name reports whether a key, a variable or a flag of this name holds a secret. One that names a Secret does not.
func Name(name string) bool {
	if !containsAny(strings.ToLower(name), stems) {
		return false
	}
	words := format.ReplaceAllString(strings.ToLower(strings.Join(word.FindAllString(acronym.ReplaceAllString(name, "$1 $2"), -1), " ")), "")
	return (holdsValue.MatchString(words) || variableKey.MatchString(name) && !strings.Contains(words, "public")) && !holdsName.MatchString(words)
}

// harmless matches a switch, a file's path, and a reference to where the secret is.
var harmless = regexp.MustCompile(`^(?:(?i:true|false|yes|no|on|off|none|null|auto|enabled|disabled|required|optional)|(/[a-z0-9._-]+){2,}|\$[({].*|\$[A-Z_]+|\{\{.*|(\[secret\]|\(hidden\))\W*|<.*>|)$`)

// Whole reports whether all of a value is secret, under the given name.
func Whole(name, value string) bool {
	if harmless.MatchString(value) {
		return false
	}
	// Many charts take a private key in base64.
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && privateKey.Match(decoded) {
		return true
	}
	// A key such as secretKey often says under which key of a Secret the value is.
	namesAKey := strings.HasSuffix(name, "Key") && !strings.ContainsAny(value, "0123456789") && Name(value)
	return Name(name) && !namesAKey
}

var (
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|$)`)
	// shapes are secrets by their form. The last group of each is the secret, and it is tried only where a sign is.
	shapes = []struct {
		signs string
		*regexp.Regexp
	}{
		{"PRIVATE", privateKey},
		{"@", regexp.MustCompile(`://[^\s/:@"']*:([^\s/"']+)@`)},
		{"@", regexp.MustCompile(`https?://([\w-]{20,})@`)},
		{"@", regexp.MustCompile(`\w:([^\s/:@"']+)@(?:tcp\(|[\w.-]+:\d+(?:/|$))`)},
		{"Bearer Basic", regexp.MustCompile(`\b(?:Bearer|Basic) ([\w.+/=-]{16,})`)},
		{"hooks", regexp.MustCompile(`(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]+)`)},
		{
			"ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xox tskey- hvs. AGE- eyJ",
			regexp.MustCompile(`\b(?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|tskey-|hvs\.|AGE-SECRET-KEY-|eyJ[\w-]{10,}\.eyJ)[\w.-]{16,}`),
		},
	}
	// assigned matches the value after an equals sign.
	assigned = regexp.MustCompile(`^(?:"([^"]*)"|'([^']*)'|([^\s&;"']*))`)
	// setting matches a line of a config file, in YAML, JSON or INI.
	setting = regexp.MustCompile(`^[\s{-]*"?([\w.-]+)"?[ \t]*[:=][ \t]+["']?([^\n"']+?)["']?,?[ \t]*$`)
)

// Within lists the secrets that are part of a text, such as the password of a URL or the value of a flag.
func Within(text string) (found []string) {
	for _, at := range within(text) {
		found = append(found, text[at[0]:at[1]])
	}
	return found
}

// within gives the start and the end of each, in order and without overlaps.
func within(text string) (places [][2]int) {
	if len(text) < 20 && !strings.ContainsAny(text, "=@") {
		return nil
	}
	add := func(offset int, at []int) {
		for at[len(at)-1] < 0 {
			at = at[:len(at)-2]
		}
		start, end := offset+at[len(at)-2], offset+at[len(at)-1]
		overlaps := slices.ContainsFunc(places, func(p [2]int) bool { return start < p[1] && p[0] < end })
		if !overlaps && !harmless.MatchString(text[start:end]) {
			places = append(places, [2]int{start, end})
		}
	}
	for _, shape := range shapes {
		if !containsAny(text, strings.Fields(shape.signs)) {
			continue
		}
		for _, at := range shape.FindAllStringSubmatchIndex(text, -1) {
			add(0, at)
		}
	}
	offset := 0
	for before := range strings.SplitAfterSeq(text, "=") {
		offset += len(before)
		before, assigns := strings.CutSuffix(before, "=")
		if assigns && Name(before[strings.LastIndexFunc(before, endsName)+1:]) {
			add(offset, assigned.FindStringSubmatchIndex(text[offset:]))
		}
	}
	slices.SortFunc(places, func(a, b [2]int) int { return a[0] - b[0] })
	return places
}

func endsName(r rune) bool {
	return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("_.-", r)
}

// hideWithin masks each secret where it stands, so that a short one does not spoil the rest of the text.
func hideWithin(text string) string {
	for _, at := range slices.Backward(within(text)) {
		text = text[:at[0]] + Masked + text[at[1]:]
	}
	return text
}

// Find lists what looks secret in Helm values or in an object, where name is the key that the value stands under.
func Find(name string, value any) (found []string) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if key == "value" {
				// A variable or a header says what it is in its name, and anything else in the key above.
				if key, _ = value["name"].(string); !Name(key) {
					key = name
				}
			}
			found = append(found, Find(key, field)...)
		}
	case []any:
		flag := ""
		for _, item := range value {
			found = append(found, Find(flag, item)...)
			if flag = fmt.Sprint(item); !strings.HasPrefix(flag, "-") || strings.Contains(flag, "=") {
				flag = ""
			}
		}
	case float64:
		if value >= 1000 && Name(name) {
			return []string{fmt.Sprint(value), strconv.FormatFloat(value, 'f', -1, 64)}
		}
	case string:
		return inText(name, value)
	}
	return found
}

func inText(name, text string) []string {
	if Whole(name, text) && !strings.HasPrefix(text, "--") {
		return []string{text}
	}
	found := Within(text)
	for line := range strings.SplitSeq(text, "\n") {
		if line == text || !containsAny(strings.ToLower(line), stems) {
			continue
		}
		if match := setting.FindStringSubmatch(strings.TrimSpace(line)); match != nil && Whole(match[1], match[2]) {
			found = append(found, match[2])
		}
	}
	return found
}
