package preflight

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"

	"github.com/violation-exporter/violation-exporter/exporter/internal/manifest"
)

// Stdin is the name of standard input in findings.
const Stdin = "stdin"

// input is the objects of the files, and what kept others from being read.
type input struct {
	targets []target
	Report
}

// readInput reads files and folders. A file that cannot be read is a finding,
// and the others are still read.
func readInput(paths []string, stdin io.Reader) *input {
	in := &input{}
	for _, path := range paths {
		if path == "-" {
			in.read(Stdin, stdin, false)
		} else if info, err := os.Stat(path); err == nil && info.IsDir() {
			in.readFolder(path)
		} else {
			in.readFile(path, false)
		}
	}
	if len(in.targets) == 0 && len(in.Findings) == 0 {
		in.unreadable(errors.New("the input has no Kubernetes object"))
	}
	return in
}

func (in *input) readFolder(root string) {
	// With the separator, a root that is a link is followed. The function reports each error itself.
	root += string(filepath.Separator)
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			in.unreadable(err)
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path))):
			in.readFile(path, true)
		}
		return nil
	})
}

func (in *input) readFile(path string, inFolder bool) {
	file, err := os.Open(path)
	if err != nil {
		in.unreadable(err)
		return
	}
	defer file.Close()
	in.read(path, file, inFolder)
}

// read adds one file. A folder can also hold empty files and other YAML, such as a chart's values.
func (in *input) read(name string, file io.Reader, inFolder bool) {
	reader := manifest.Reader{LastKeyWins: true, Each: func(o manifest.Object) error {
		err := in.add(o)
		if inFolder && errors.Is(err, manifest.ErrNoObject) {
			in.addNotes(fmt.Sprintf("%s has what is no Kubernetes object, which was left out.", name))
		} else if err != nil {
			in.unreadable(o.Errorf("%w", err))
		}
		return nil
	}}
	err := reader.Read(name, file)
	if err != nil && !(inFolder && errors.Is(err, manifest.ErrEmpty)) {
		in.unreadable(err)
	}
}

func (in *input) add(o manifest.Object) error {
	object := &unstructured.Unstructured{}
	if err := json.Unmarshal(o.JSON, &object.Object); err != nil {
		return err
	}
	metadata, hasMetadata := object.Object["metadata"].(map[string]any)
	switch {
	case strings.HasPrefix(o.APIVersion, "kustomize.config.k8s.io/"), strings.HasPrefix(filepath.Base(o.File), "kustomization."):
		return errors.New("a kustomization changes the files beside it; pipe the output of kustomize build instead")
	case o.Kind == "" && !hasMetadata:
		return manifest.ErrNoObject
	case o.Kind == "":
		return errors.New("this object has no kind")
	case o.APIVersion == "":
		return fmt.Errorf("this %.40q has no apiVersion", o.Kind)
	}
	// The accessors of an unstructured object return nothing for a field of the wrong type.
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(metadata, &metav1.ObjectMeta{}); err != nil {
		return fmt.Errorf("the metadata of this %.40q: %w; a name, label or annotation that looks like a number or a boolean needs quotes", o.Kind, err)
	}
	if cmp.Or(object.GetName(), object.GetGenerateName()) == "" {
		return fmt.Errorf("this %.40q has no metadata.name", o.Kind)
	}
	for _, name := range []string{object.GetName(), object.GetNamespace()} {
		if faults := rest.IsValidPathSegmentName(name); len(faults) > 0 {
			return fmt.Errorf("the name %.80q %s", name, faults[0])
		}
	}
	object.SetAPIVersion(o.APIVersion)
	object.SetKind(o.Kind)
	// What kubectl get adds belongs to the stored object, and a create refuses some of it.
	delete(object.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		delete(metadata, field)
	}
	in.targets = append(in.targets, target{Place: o.Place, object: object, workload: workloadOf(object)})
	return nil
}

func (in *input) unreadable(err error) {
	finding := Finding{Verdict: Unknown, Cause: BadInput, Message: err.Error()}
	if placed, ok := errors.AsType[*manifest.Error](err); ok {
		finding.File, finding.Line, finding.Template, finding.Message = placed.File, placed.Line, placed.Template, placed.Err.Error()
	}
	in.Findings = append(in.Findings, finding)
}
