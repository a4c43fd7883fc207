package strict

import "go.yaml.in/yaml/v3"

// Documents returns the documents of a YAML or JSON file whose content is not
// ours to decode, such as Kubernetes manifests. The file gets the same checks
// of its size, characters, syntax and aliases as a config.
func Documents(name string, data []byte) ([]*yaml.Node, error) {
	d := &Document{name: name}
	documents, ok := d.documents(data)
	if !ok {
		return nil, d.Err()
	}
	// The limits are for the file as a whole.
	d.measure(&yaml.Node{Kind: yaml.SequenceNode, Content: documents}, map[*yaml.Node]*extent{})
	return documents, d.Err()
}
