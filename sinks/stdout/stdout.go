// Package stdout writes each notification as one line of standard output.
package stdout

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/internal/check"
	"github.com/violation-exporter/violation-exporter/sinks/internal/record"
)

// Config is the settings of a stdout receiver.
type Config struct {
	Format string `mapstructure:"format" enum:"json,text" doc:"The record as JSON (the default), or a readable line of text."`
}

// Validate implements sinks.Settings.
func (c *Config) Validate() []sinks.Problem {
	var p check.Problems
	if c.Format != "" && c.Format != "json" && c.Format != "text" {
		p.Add("format", "format must be json or text, not %q", c.Format)
	}
	return p
}

// Traits implements sinks.Settings.
func (c *Config) Traits() sinks.Traits {
	return sinks.Traits{MaxBatch: 256, Timeout: 10 * time.Second}
}

// Open implements sinks.Settings.
func (c *Config) Open(env sinks.Env) (sinks.Sink, error) {
	return &sink{out: env.Stdout, text: c.Format == "text", written: make(chan error, 1)}, nil
}

type sink struct {
	out  io.Writer
	text bool
	// While writing is set, a Write that outlived its Send owns buf and torn,
	// and will report on written. So a blocked pipe costs one goroutine, not one
	// a retry.
	buf     []byte
	writing bool
	written chan error
	// torn says that a failed Write left half a line, as on a full disk.
	torn bool
}

func (s *sink) Send(ctx context.Context, _ string, batch []sinks.Message) []sinks.Result {
	if s.writing {
		// Its messages were reported as failed, so its outcome is no news.
		err := s.wait(ctx)
		if s.writing {
			return sinks.All(len(batch), err)
		}
	}
	if err := ctx.Err(); err != nil {
		return sinks.All(len(batch), err)
	}
	results := make([]sinks.Result, len(batch))
	s.buf = s.buf[:0]
	if s.torn {
		s.buf = append(s.buf, '\n')
	}
	for i := range batch {
		if s.text {
			s.buf = appendText(s.buf, &batch[i])
			continue
		}
		line, err := record.JSON(&batch[i].Notification)
		if err != nil {
			results[i].Err = err
			continue
		}
		s.buf = append(append(s.buf, line...), '\n')
	}
	s.writing = true
	go func() {
		n, err := s.out.Write(s.buf)
		if n > 0 {
			s.torn = s.buf[n-1] != '\n'
		}
		s.written <- err
	}()
	if err := s.wait(ctx); err != nil {
		return sinks.All(len(batch), err)
	}
	return results
}

func (s *sink) wait(ctx context.Context) error {
	select {
	case err := <-s.written:
		s.writing = false
		if err != nil {
			return fmt.Errorf("write to stdout: %w", err)
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("nothing is reading stdout: %w", ctx.Err())
	}
}

func (s *sink) Close() error { return nil }
