package exporter

import (
	"reflect"
	"strings"

	"github.com/violation-exporter/violation-exporter/config"
	"github.com/violation-exporter/violation-exporter/sinks"
)

// checkSecretFiles warns of those that cannot be read. A sink reads them only
// when it has something to send, which may be days after a bad rollout.
func (d *daemon) checkSecretFiles(cfg *config.Config) {
	checked := map[string]bool{}
	for _, r := range cfg.Receivers {
		for _, file := range appendFiles(nil, reflect.ValueOf(r), false) {
			if checked[file] {
				continue
			}
			checked[file] = true
			if _, err := sinks.Secret("").Or(file); err != nil {
				d.Log.Warn("a receiver cannot deliver until its file can be read", "receiver", r.Name, "error", err)
			}
		}
	}
}

// appendFiles finds the values of the keys that end in _file or _files, at any depth.
func appendFiles(files []string, v reflect.Value, isFile bool) []string {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return appendFiles(files, v.Elem(), isFile)
	case reflect.Struct:
		for i := range v.NumField() {
			key := v.Type().Field(i).Tag.Get("mapstructure")
			files = appendFiles(files, v.Field(i), strings.HasSuffix(key, "_file") || strings.HasSuffix(key, "_files"))
		}
	case reflect.Map:
		for _, value := range v.Seq2() {
			files = appendFiles(files, value, isFile)
		}
	case reflect.String:
		if isFile && v.Len() > 0 {
			files = append(files, v.String())
		}
	}
	return files
}
