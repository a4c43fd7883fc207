package strict

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

var (
	textType     = reflect.TypeFor[encoding.TextUnmarshaler]()
	durationType = reflect.TypeFor[time.Duration]()
	timeType     = reflect.TypeFor[time.Time]()
	number       = regexp.MustCompile(`^[0-9.]+$`)
)

// parseScalar reads text as a value of type t. An error is the end of a
// sentence that begins with the key. Text itself never fails, so no error
// quotes a secret.
func parseScalar(text string, t reflect.Type) (any, error) {
	t = Indirect(t)
	trimmed := strings.TrimSpace(text)
	switch value := reflect.New(t); {
	case t == durationType:
		return ParseDuration(trimmed)
	case t == timeType:
		return ParseTime(trimmed)
	case value.Type().Implements(textType):
		err := value.Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(trimmed))
		return value.Elem().Interface(), err
	case t.Kind() == reflect.String:
		return text, nil
	case t.Kind() == reflect.Bool:
		return parseBool(trimmed)
	case value.Elem().CanInt():
		return parseInt(trimmed)
	default:
		return nil, fmt.Errorf("has type %s, which cannot be read from a file", t)
	}
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, nil
	case "false", "no", "off":
		return false, nil
	default:
		return false, fmt.Errorf("must be true or false, not %.40q", text)
	}
}

// parseInt also takes 1e+06, which is how Helm writes a million.
func parseInt(text string) (int, error) {
	plain := strings.ReplaceAll(text, "_", "")
	value, err := strconv.ParseFloat(plain, 64)
	// 20.000 is twenty to some people and twenty thousand to others.
	ambiguous := strings.Contains(plain, ".") && !strings.ContainsAny(plain, "eE") && !strings.HasSuffix(plain, ".0")
	if err != nil || ambiguous || value != math.Trunc(value) {
		return 0, fmt.Errorf("must be a whole number, not %.40q", text)
	}
	if math.Abs(value) > math.MaxInt32 {
		return 0, fmt.Errorf("must be at most %d", math.MaxInt32)
	}
	return int(value), nil
}

// ParseDuration reads Prometheus's durations, such as 1d, and Go's, such as 1.5h.
func ParseDuration(text string) (time.Duration, error) {
	if strings.Contains(text, "M") && number.MatchString(strings.TrimSuffix(text, "M")) {
		return 0, fmt.Errorf("is %.40q, which could be minutes or months; write m for minutes, or use d", text)
	}
	plain := strings.ToLower(text)
	parsed, err := model.ParseDuration(plain)
	duration := time.Duration(parsed)
	if err != nil {
		duration, err = time.ParseDuration(plain)
	}
	switch {
	case err != nil && number.MatchString(text):
		return 0, fmt.Errorf("needs a unit: write %.20ss, %.20[1]sm, %.20[1]sh or %.20[1]sd", text)
	case err != nil:
		return 0, fmt.Errorf("must be a duration such as 30s, 5m, 1h30m or 7d, not %.40q", text)
	case duration < 0:
		return 0, errors.New("must not be negative")
	default:
		return duration, nil
	}
}

// ParseTime reads a date with an optional time and zone. With no zone it is UTC.
func ParseTime(text string) (time.Time, error) {
	plain := strings.ReplaceAll(strings.Replace(strings.ToUpper(text), " ", "T", 1), " ", "")
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if parsed, err := time.Parse(layout, plain); err == nil {
			return parsed.UTC(), nil
		}
	}
	return time.Time{}, fmt.Errorf("must be a date such as 2030-01-31 or a time such as 2030-01-31T17:00:00Z, not %.40q", text)
}
