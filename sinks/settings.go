package sinks

import (
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"k8s.io/client-go/rest"
)

// Env is what a sink gets from the program that runs it.
type Env struct {
	Log *slog.Logger
	// Now is the clock.
	Now func() time.Time
	// Stdout is safe for concurrent use, and keeps each Write whole.
	Stdout io.Writer
	// UserAgent names the program and its version.
	UserAgent string
	// Kubernetes reaches the API server. It is nil where there is no cluster.
	Kubernetes *rest.Config
}

// Problem is one fault in a sink's settings.
type Problem struct {
	// Path leads from the settings to the key at fault: field names, map keys
	// and list indexes. It is empty for the settings as a whole.
	Path    []string
	Message string
}

// Secret is a string that prints as a placeholder.
type Secret string

const hidden = "<secret>"

func (Secret) String() string { return hidden }

// GoString keeps the secret out of %#v.
func (Secret) GoString() string { return hidden }

// MarshalText keeps the secret out of JSON, YAML and logs.
func (Secret) MarshalText() ([]byte, error) { return []byte(hidden), nil }

// Or returns the secret, or the content of file if one is named, without
// surrounding space or a byte-order mark. Calling it for each use picks up a
// rotated file.
func (s Secret) Or(file string) (string, error) {
	if file == "" {
		return strings.TrimSpace(string(s)), nil
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return "", &Error{Class: NeedsPerson, Err: fmt.Errorf("read secret: %w", err)}
	}
	value := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if value == "" {
		return "", &Error{Class: NeedsPerson, Err: fmt.Errorf("secret file %s is empty", file)}
	}
	return value, nil
}
