package guard

import "fmt"

// UnreadableVersion blocks a hop that no version guard can judge, because a chart does not say what it installs.
func UnreadableVersion(release, title string) Finding {
	return Finding{
		Guard: UnknownVersion, Level: Block, Subject: release,
		Seen: fmt.Sprintf("The appVersion of its chart, or of the new one, is no version number, so hop cannot tell which %s it runs.", title),
		Next: fmt.Sprintf("Check in the upgrade notes of %s that it allows this step, on this Kubernetes.", title),
	}
}

// InexactVersion blocks a proposal whose version is a range, a digest or a substitution.
func InexactVersion(at, written, chart string) Finding {
	return Finding{
		Guard: UnknownVersion, Level: Block,
		Seen: fmt.Sprintf("%s becomes %q, which names no one version, so hop has judged only the values.", at, written),
		Next: fmt.Sprintf("Pin the version, or add the one that it will come to: --addon %s=VERSION.", chart),
	}
}
