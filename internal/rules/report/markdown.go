package report

import (
	"regexp"
	"strings"
)

var (
	backticks = regexp.MustCompile("`+")
	// markup is all that Markdown, inline HTML or a forge's mentions and autolinks would act on.
	markup = regexp.MustCompile("[\\\\`*_\\[\\]<>&|~#@!$:]")
)

// Fence puts text in a code block that nothing in the text can end.
func Fence(language, text string) string {
	longest := 2
	for _, run := range backticks.FindAllString(text, -1) {
		longest = max(longest, len(run))
	}
	fence := strings.Repeat("`", longest+1)
	return fence + language + "\n" + Printable(strings.TrimRight(text, "\n")) + "\n" + fence + "\n"
}

// Escape makes text one line of plain Markdown text.
func Escape(text string) string {
	return markup.ReplaceAllString(strings.Join(strings.Fields(Printable(text)), " "), `\$0`)
}
