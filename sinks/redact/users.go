package redact

import (
	"regexp"
	"strings"
)

var (
	// userShape matches what is a user's name wherever it stands: an email
	// address, a ServiceAccount, a node or an AWS principal.
	userShape = regexp.MustCompile(`[\pL\pN][\pL\pN._%+-]*@[\pL\pN-]+(?:\.[\pL\pN-]+)+` +
		`|system:(?:serviceaccount:[\w-]+|node):[\w.-]*\w` +
		`|arn:aws[\w-]*:(?:iam|sts)::[\w:/+=,.@-]*\w`)
	// quotedUser matches as in: User "alice" cannot.
	quotedUser = regexp.MustCompile(`(?i)\buser(?: ?name)?[ :=]+["'<]([^"'<>\n]+)["'>]`)
)

// addUsers finds the known requesters, and whatever else looks like a user.
func (s *spans) addUsers(text string, requesters []string) {
	for _, user := range requesters {
		for from := 0; user != ""; from++ {
			at := strings.Index(text[from:], user)
			if at < 0 {
				break
			}
			from += at
			// A user called al is not in "always".
			if to := from + len(user); !withinWord(text, from) && !withinWord(text, to) {
				s.add(kindUser, from, to)
			}
		}
	}
	if strings.ContainsAny(text, "@:") {
		s.addMatches(kindUser, userShape, text)
	}
	if strings.ContainsAny(text, `"'<`) {
		s.addGroups(kindUser, quotedUser, text)
	}
}

// withinWord reports whether at lies between two ASCII letters or digits.
// Other scripts may put no space around a name.
func withinWord(text string, at int) bool {
	return at > 0 && at < len(text) && alphanumeric(text[at-1]) && alphanumeric(text[at])
}

func alphanumeric(c byte) bool {
	return '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}
