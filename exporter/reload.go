package exporter

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"time"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/exporter/internal/rehearse"
	"github.com/violation-exporter/violation-exporter/sinks"
	"github.com/violation-exporter/violation-exporter/sinks/redact"
)

// The file is polled, since change notices miss a ConfigMap's swap of symlinks.
// A change is taken once it has been read twice, so that half a write is not.
const (
	pollEvery   = 2 * time.Second
	settleAfter = 200 * time.Millisecond
)

// loadConfig reads the first config, and returns the file's content.
func (d *daemon) loadConfig() (content []byte, err error) {
	if d.ConfigFile == "" {
		d.config = config.Default()
		d.Log.Info("no --config, so every violation goes to stdout")
		return nil, nil
	}
	content, err = config.Read(d.ConfigFile)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	d.config, err = d.parse(content)
	if err != nil {
		return nil, err
	}
	d.logConfig("config loaded", d.config)
	return content, nil
}

func (d *daemon) logConfig(message string, cfg *config.Config) {
	d.Log.Info(message, "file", d.ConfigFile, "cluster", cfg.Cluster, "receivers", len(cfg.Receivers))
}

func (d *daemon) parse(content []byte) (*config.Config, error) {
	cfg, err := config.Parse(d.ConfigFile, content)
	if err != nil {
		return nil, err
	}
	for _, warning := range cfg.Warnings {
		d.Log.Warn("config warning", "problem", warning.String())
	}
	if d.DryRun {
		return rehearse.Config(cfg, d.Log), nil
	}
	d.checkSecretFiles(cfg)
	return cfg, nil
}

func (d *daemon) followConfig(ctx context.Context, inUse []byte) {
	// A pipe, such as /dev/stdin, has nothing more to give, and opening it again can block.
	if info, err := os.Stat(d.ConfigFile); d.ConfigFile == "" || err == nil && !info.Mode().IsRegular() {
		return
	}
	last, unreadable := inUse, false
	for wait := pollEvery; ; {
		asked := false
		select {
		case <-ctx.Done():
			return
		case <-d.Reload:
			asked = true
		case <-time.After(wait):
		}
		content, err := config.Read(d.ConfigFile)
		steady := bytes.Equal(content, last)
		last, wait = content, pollEvery
		if !steady && !asked {
			wait = settleAfter
			continue
		}
		if !asked && bytes.Equal(content, inUse) && unreadable == (err != nil) {
			continue
		}
		inUse, unreadable = content, err != nil
		if err == nil {
			err = d.reload(content)
		}
		d.noteReload(err)
	}
}

func (d *daemon) reload(content []byte) error {
	cfg, err := d.parse(content)
	if err != nil {
		return err
	}
	d.configuring.Lock()
	defer d.configuring.Unlock()
	if d.workers == nil {
		d.pipeline.Configure(cfg)
	} else if err := d.workers.Configure(cfg); err != nil {
		return err
	}
	if !reflect.DeepEqual(cfg.Sources, d.config.Sources) {
		d.watcher.Reread()
		d.logs.Configure(cfg.Sources)
	}
	d.config = cfg
	d.logConfig("config reloaded", cfg)
	return nil
}

func (d *daemon) noteReload(err error) {
	if err == nil {
		d.configError.Store(nil)
		d.metrics.ReloadOK.Set(1)
		d.metrics.Reloads.WithLabelValues("success").Inc()
		return
	}
	d.configError.Store(&err)
	d.metrics.ReloadOK.Set(0)
	d.metrics.Reloads.WithLabelValues("failure").Inc()
	const message = "config refused; the last good one stays in use"
	if invalid, ok := errors.AsType[*config.InvalidError](err); ok {
		for _, problem := range invalid.Problems {
			d.Log.Error(message, "problem", problem.String())
		}
		return
	}
	d.Log.Error(message, "error", err)
}

func (d *daemon) openSink(r config.Receiver) (sink sinks.Sink, err error) {
	var redactor *redact.Redactor
	if r.Redact != nil {
		redactor, err = redact.New(*r.Redact)
		if err != nil {
			return nil, err
		}
	}
	if d.DryRun {
		sink = rehearse.Printer{Out: d.Stdout, JSON: d.JSON}
	} else {
		sink, err = r.Settings.Open(sinks.Env{
			Log:        d.Log.With("receiver", r.Name),
			Now:        time.Now,
			Stdout:     d.Stdout,
			UserAgent:  d.userAgent(),
			Kubernetes: d.Kubernetes,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Sink, err)
	}
	if redactor != nil {
		sink = redact.Wrap(sink, redactor)
	}
	return sink, nil
}
