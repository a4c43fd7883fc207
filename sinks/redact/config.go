// Package redact replaces image names, user names and other patterns in
// notifications with keyed hashes, so that equal values still match.
package redact

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
)

// minKey is the shortest key in bytes. Names are easy to guess, so the hashes
// are only as strong as the key.
const minKey = 16

// Config says what to hide from one receiver.
type Config struct {
	Key      sinks.Secret `mapstructure:"key" doc:"The key of the hash, at least 16 bytes."`
	KeyFile  string       `mapstructure:"key_file" doc:"A file that holds key."`
	Images   *bool        `mapstructure:"images" doc:"Hide image references, but for their digests; true by default."`
	Users    *bool        `mapstructure:"users" doc:"Hide user names; true by default."`
	Patterns []string     `mapstructure:"patterns" doc:"Regular expressions whose matches are hidden too."`
}

func enabled(flag *bool) bool { return flag == nil || *flag }

// Validate returns every problem of the settings. It reads no file.
func (c Config) Validate() []sinks.Problem {
	var p check.Problems
	p.RequiredSecret("key", c.Key, c.KeyFile)
	if c.Key != "" && len(strings.TrimSpace(string(c.Key))) < minKey {
		p.Add("key", "key must have at least %d bytes; make one with: openssl rand -hex 32", minKey)
	}
	for i, pattern := range c.Patterns {
		path := []string{"patterns", strconv.Itoa(i)}
		if compiled, err := regexp.Compile(pattern); err != nil {
			p.AddAt(path, "%v", err)
		} else if compiled.MatchString("") {
			p.AddAt(path, "the pattern matches the empty string")
		}
	}
	if !enabled(c.Images) && !enabled(c.Users) && len(c.Patterns) == 0 {
		p.Add("", "nothing is hidden: turn on images or users, or give patterns")
	}
	return p
}
