package redact

import (
	"regexp"
	"strings"
	"unicode"
)

// Engines name images only in their messages' free text, so images are found by
// their shape. What could be either is hidden.
var (
	digest = regexp.MustCompile(`@?(?:sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})`)
	// word is a run of the characters of an image reference.
	word          = regexp.MustCompile(`[\w./:@-]+`)
	addressOrWord = regexp.MustCompile(`https?://[\w./:@%?&=#+~-]+|` + word.String())
	// registryURL matches the addresses that errors of a registry quote.
	registryURL = regexp.MustCompile(`/v2/|repository(?::|%3[Aa])`)
	// fieldName matches the "image:" of image:nginx:1.27, but no registry's host.
	fieldName = regexp.MustCompile(`^(?:[Ii]mage:|[A-Za-z]+:(?://)?)(?:[\w.:-]+/|[\w.-]+:\w)`)
	hostPort  = regexp.MustCompile(`^[\w.-]+:\d+/`)
	// notImage lists what Kubernetes itself writes in the shape of an image: label
	// keys, API versions, Pod Security levels, its own users, and times.
	notImage = regexp.MustCompile(`^(?:([\w.-]+\.)?kubernetes\.io/[\w.-]+` +
		`|(?:apps|batch|policy|autoscaling|[\w.]+\.k8s\.io)/v\d+(?:(?:alpha|beta)\d+)?` +
		`|(?:privileged|baseline|restricted):(?:latest|v1\.\d+)` +
		`|system:[\w.:-]+|and/or|[\d.:/TZ-]+)$`)
	// namedImage matches a name of any shape that is set off as an image's:
	// image: nginx, or the first quoted word soon after "image".
	namedImage = regexp.MustCompile(`(?i)\bimages?(?:["']?\s?[:=]\s*["'<\[]*|(?: [a-z]+){0,3}:? ["'<\[\x60]+)(\w(?:[\w./:@-]*\w)?)`)
	// nextInList matches the step from one quoted name to the next.
	nextInList = regexp.MustCompile(`^["'>\x60](?:, ?| | and |, and )["'<\x60](\w(?:[\w./:@-]*\w)?)`)
)

func (s *spans) addImages(text string) {
	if strings.ContainsAny(text, `:="'<[`+"`") {
		s.addNamedImages(text)
	}
	if !strings.ContainsAny(text, "/:") {
		return
	}
	for _, at := range addressOrWord.FindAllStringIndex(text, -1) {
		found := text[at[0]:at[1]]
		switch {
		case !strings.HasPrefix(found, "http://") && !strings.HasPrefix(found, "https://"):
			s.addWord(text, at[0], at[1])
		case registryURL.MatchString(found):
			s.add(kindImage, at[0], at[0]+len(strings.TrimRight(found, "./:@-")))
		default:
			// Any other address stays, but its query may name an image.
			_, query, _ := strings.Cut(found, "?")
			offset := at[1] - len(query)
			for _, in := range word.FindAllStringIndex(query, -1) {
				s.addWord(text, offset+in[0], offset+in[1])
			}
		}
	}
}

// addWord adds text[from:to], less its punctuation, if it could be an image.
func (s *spans) addWord(text string, from, to int) {
	candidate := strings.TrimRight(text[from:to], "./:@-")
	to = from + len(candidate)
	candidate = strings.TrimLeft(candidate, ".:@-")
	if !strings.ContainsAny(candidate, "/:") || notImage.MatchString(candidate) {
		return
	}
	if name := digest.ReplaceAllString(candidate, ""); fieldName.MatchString(name) && !hostPort.MatchString(name) {
		_, candidate, _ = strings.Cut(candidate, ":")
		candidate = strings.TrimPrefix(candidate, "//")
	}
	if isImage(candidate) {
		s.add(kindImage, to-len(candidate), to)
	}
}

func (s *spans) addNamedImages(text string) {
	for _, at := range namedImage.FindAllStringSubmatchIndex(text, -1) {
		for offset := 0; at != nil; at = nextInList.FindStringSubmatchIndex(text[offset:]) {
			s.add(kindImage, offset+at[2], offset+at[3])
			offset += at[3]
		}
	}
}

// isImage decides on a word that holds a slash or a colon.
func isImage(candidate string) bool {
	first, _, hasPath := strings.Cut(candidate, "/")
	switch {
	case hasPath && strings.Contains(candidate, ":"), strings.Contains(candidate, "@sha"):
		return true
	case first == "":
		// A path within an object, such as /spec/containers/0/image.
		return false
	case hasPath && strings.Contains(first, "."):
		return true
	default:
		// A repository's name has no capital, but Deployment/web and Message:text do.
		return !unicode.IsUpper(rune(first[0]))
	}
}
