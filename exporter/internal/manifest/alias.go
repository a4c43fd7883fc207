package manifest

import (
	"bytes"
	"fmt"

	"go.yaml.in/yaml/v3"
)

var errAliases = fmt.Errorf("the file's YAML aliases stand for more than the limit of %d MiB", MaxObject>>20)

// checkAliases measures what the aliases in text stand for, without expanding
// them. The YAML library counts aliases, but not their size. The limit is for
// the file, since many small documents could otherwise each grow to it.
func (s *yamlSplitter) checkAliases(text []byte) error {
	if !bytes.Contains(text, []byte("&")) || !bytes.Contains(text, []byte("*")) {
		return nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal(text, &root); err != nil {
		return err
	}
	meter := aliasMeter{anchored: map[*yaml.Node]int{}}
	meter.size(&root)
	s.expanded += meter.added
	if s.expanded > MaxObject {
		return errAliases
	}
	return nil
}

type aliasMeter struct {
	// anchored has the expanded size of each node with an anchor, which precedes its aliases.
	anchored map[*yaml.Node]int
	// added is the sum of the aliases' sizes.
	added int
}

// size returns about the length of a node as JSON. It stops counting just past
// the limit, where nested aliases would overflow an int.
func (m *aliasMeter) size(node *yaml.Node) int {
	if node.Kind == yaml.AliasNode {
		size := m.anchored[node.Alias]
		m.added = min(m.added+size, MaxObject+1)
		return size
	}
	const punctuation = len(`"",`)
	size := len(node.Value) + punctuation
	for _, child := range node.Content {
		size = min(size+m.size(child), MaxObject+1)
	}
	if node.Anchor != "" {
		m.anchored[node] = size
	}
	return size
}
