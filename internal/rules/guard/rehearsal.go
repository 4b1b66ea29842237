package guard

// Rehearsed blocks on a component whose new binary has rejected its flags or its config, in those words.
func Rehearsed(node, component, words, next string) Finding {
	return Finding{Guard: Rehearsal, Level: Block, Subject: component, Seen: "On " + node + ", " + words, Next: next}
}
