package faults

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/violation-exporter/violation-exporter/test/internal/daemon"
	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

const headShard = "violation-exporter-state-0000"

// storedRecord is the part of docs/state.md that the tests read.
type storedRecord struct {
	Namespace    string
	Workload     daemon.Object
	Destinations []storedAccount
}

type storedAccount struct{ Receiver, Told string }

func (w *world) directory() (path string, ok bool) { return w.state[1], w.state[0] == "--state" }

func (w *world) configMaps() []corev1.ConfigMap {
	w.Helper()
	list, err := w.cluster.Client.CoreV1().ConfigMaps(w.namespace).List(w.Context(), metav1.ListOptions{LabelSelector: "violation-exporter/state=violation-exporter"})
	if err != nil {
		w.Fatal(err)
	}
	return list.Items
}

func (w *world) shards() [][]byte {
	w.Helper()
	var shards [][]byte
	path, ok := w.directory()
	if !ok {
		for _, object := range w.configMaps() {
			shards = append(shards, object.BinaryData["shard"])
		}
		return shards
	}
	files, err := filepath.Glob(filepath.Join(path, "*.shard"))
	for _, file := range files {
		data, readErr := os.ReadFile(file)
		shards, err = append(shards, data), errors.Join(err, readErr)
	}
	if err != nil {
		w.Fatal(err)
	}
	return shards
}

func (w *world) deleteState() {
	w.Helper()
	var err error
	if path, ok := w.directory(); ok {
		// A rename cannot race with a write, as the removal of each file could.
		err = os.Rename(path, filepath.Join(w.TempDir(), "deleted"))
	} else {
		err = w.cluster.Client.CoreV1().ConfigMaps(w.namespace).DeleteCollection(w.Context(), metav1.DeleteOptions{}, metav1.ListOptions{})
	}
	if err != nil {
		w.Fatal(err)
	}
}

// overwrite replaces the first shard.
func (w *world) overwrite(data []byte) {
	w.Helper()
	var err error
	if path, ok := w.directory(); ok {
		err = os.WriteFile(filepath.Join(path, "0000.shard"), data, 0o600)
	} else {
		object := &w.configMaps()[0]
		object.BinaryData["shard"] = data
		_, err = w.cluster.Client.CoreV1().ConfigMaps(w.namespace).Update(w.Context(), object, metav1.UpdateOptions{})
	}
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) stored() []storedRecord {
	w.Helper()
	var records []storedRecord
	for _, shard := range w.shards() {
		_, body, _ := bytes.Cut(shard, []byte("\n"))
		unzipped, err := gzip.NewReader(bytes.NewReader(body))
		for lines := json.NewDecoder(unzipped); err == nil; {
			var record storedRecord
			err = lines.Decode(&record)
			if err == nil && record.Namespace == w.namespace {
				records = append(records, record)
			}
		}
		if !errors.Is(err, io.EOF) {
			w.Fatalf("read a shard: %v", err)
		}
	}
	return records
}

// awaitSaved waits until the state has the last that the hook heard of each workload.
func (w *world) awaitSaved() {
	w.Helper()
	last := map[string]string{}
	for _, a := range w.hook.arrivals() {
		last[a.Workload.Name] = a.Reason
	}
	proc.Eventually(w, func() error {
		records := w.stored()
		for name, reason := range last {
			if !slices.ContainsFunc(records, func(r storedRecord) bool {
				return r.Workload.Name == name && slices.Contains(r.Destinations, storedAccount{"hook", reason})
			}) {
				return fmt.Errorf("the state lacks that %s was told as %s", name, reason)
			}
		}
		return nil
	})
}
