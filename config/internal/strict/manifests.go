package strict

import "go.yaml.in/yaml/v3"

// Documents returns the documents of a YAML or JSON file whose content is not
// ours to decode, such as Kubernetes manifests. The file gets the same checks
// of its size, characters, syntax and aliases as a config.
func Documents(name string, data []byte) ([]*yaml.Node, error) {
	d := &Document{name: name}
	if len(data) > MaxBytes {
		d.errors.add(position{}, tooLarge)
		return nil, d.Err()
	}
	data = normalize(data)
	if !d.checkCharacters(data) {
		return nil, d.Err()
	}
	documents, err := parseAll(data)
	if err != nil {
		d.syntaxError(data, err)
		return nil, d.Err()
	}
	// The limits are for the file as a whole.
	d.measure(&yaml.Node{Kind: yaml.SequenceNode, Content: documents}, map[*yaml.Node]*extent{})
	return documents, d.Err()
}
