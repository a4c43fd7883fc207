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
	// word is a web address, or a run of the characters of an image reference.
	word = regexp.MustCompile(`https?://[!#-&(*+\--;=?-Z_a-z~]+|[\w./:@-]+`)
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
	for _, at := range word.FindAllStringIndex(text, -1) {
		candidate := strings.TrimRight(text[at[0]:at[1]], "./:@-")
		to := at[0] + len(candidate)
		candidate = strings.TrimLeft(candidate, ".:@-")
		if strings.HasPrefix(candidate, "http://") || strings.HasPrefix(candidate, "https://") {
			if registryURL.MatchString(candidate) {
				s.add(kindImage, to-len(candidate), to)
			}
			continue
		}
		if !strings.ContainsAny(candidate, "/:") || notImage.MatchString(candidate) {
			continue
		}
		if name := digest.ReplaceAllString(candidate, ""); fieldName.MatchString(name) && !hostPort.MatchString(name) {
			_, candidate, _ = strings.Cut(candidate, ":")
			candidate = strings.TrimPrefix(candidate, "//")
		}
		if isImage(candidate) {
			s.add(kindImage, to-len(candidate), to)
		}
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
