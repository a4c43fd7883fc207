package config

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/violation-exporter/violation-exporter/config/internal/strict"
)

// repeatInterval is a duration, or zero for never.
type repeatInterval time.Duration

func (r *repeatInterval) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "never") {
		*r = 0
		return nil
	}
	duration, err := strict.ParseDuration(string(text))
	if err == nil && duration == 0 {
		return errors.New("must be longer than 0; write never for no repeats")
	}
	*r = repeatInterval(duration)
	return err
}

// size is a number of bytes: 4096, 64MiB, or 64Mi as Kubernetes writes it.
type size int

func (s *size) UnmarshalText(text []byte) error {
	plain := strings.TrimSuffix(strings.ToUpper(strings.ReplaceAll(string(text), " ", "")), "B")
	plain = strings.NewReplacer("KI", "Ki", "I", "i", "K", "k", "_", "").Replace(plain)
	bad := fmt.Errorf("must be a size below 2GiB, such as 4096, 4KiB or 64MiB, not %.40q", text)
	// A long exponent takes the parser for ever.
	if _, exponent, _ := strings.Cut(plain, "E"); len(plain) > 20 || len(exponent) > 3 {
		return bad
	}
	quantity, err := resource.ParseQuantity(plain)
	if err != nil || quantity.Sign() < 0 || quantity.CmpInt64(math.MaxInt32) > 0 {
		return bad
	}
	*s = size(quantity.Value())
	return nil
}
