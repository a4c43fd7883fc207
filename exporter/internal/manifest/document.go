package manifest

import (
	"cmp"
	"encoding/json"
	"slices"
)

// document is the text of one JSON value or YAML document while it is gathered.
// If it is a long List, batches of its items are handed on and cut out of the text.
type document struct {
	Place
	text []byte
	// values is about how many values the last item has so far, or else the document.
	values int
	// itemLines has the first line of each item that is still in the text, and
	// itemsStart the offset of the first of them.
	itemLines  []int
	itemsStart int
	// list is set once the first batch has been cut out.
	list *header
	// The text lacks cutLines lines of the file, from line cutFrom on.
	cutFrom, cutLines int
	// held are items that wait for the List's kind, which can follow them.
	held []item
}

// beginItem notes that an item of the list begins at the end of the text.
func (d *document) beginItem(line int) {
	if len(d.itemLines) == 0 {
		d.itemsStart = len(d.text)
	}
	d.itemLines = append(d.itemLines, line)
	d.values = 0
}

// batchIsFull reports whether enough whole items have been gathered to cut them out.
func (d *document) batchIsFull(r Reader) bool {
	return len(d.itemLines) > 0 && len(d.text)-d.itemsStart >= cmp.Or(r.batchSize, batchSize)
}

// tooLarge returns an error if the object that is being gathered is past a limit.
func (d *document) tooLarge(inItems bool) error {
	object, limit := d.Place, MaxObject
	if inItems && len(d.itemLines) > 0 {
		// The text also holds the items that wait for their batch to fill.
		object, limit = d.at(d.itemLines[len(d.itemLines)-1]), MaxObject+batchSize
	}
	switch {
	case len(d.text) > limit:
		return object.Errorf("%w", errTooLarge)
	case d.values > maxValues:
		return object.Errorf("%w", errTooMany)
	default:
		return nil
	}
}

func (d *document) at(line int) Place {
	place := d.Place
	place.Line = line
	return place
}

// placeOf returns the place in the file of a line of the text, counted from zero.
func (d *document) placeOf(textLine int) Place {
	line := d.Line + textLine
	if line >= d.cutFrom {
		line += d.cutLines
	}
	return d.at(line)
}

// cutBatch hands on the gathered items, given as a JSON array, and takes them out
// of the text, which goes on at nextLine. d.list must be set.
func (d *document) cutBatch(r Reader, array json.RawMessage, nextLine int) error {
	items, err := splitArray(d.at(d.itemLines[0]), array, d.itemLines)
	if err != nil {
		return err
	}
	if d.cutFrom == 0 {
		d.cutFrom = d.itemLines[0]
	}
	d.cutLines = nextLine - d.cutFrom
	d.text, d.itemLines = d.text[:d.itemsStart], d.itemLines[:0]

	if d.list.Kind == "" && (len(d.held) > 0 || lacksKind(items)) {
		d.held = append(d.held, items...)
		return nil
	}
	return d.handOn(r, items)
}

// lacksKind looks at the first item only, since a list's items are alike in this.
func lacksKind(items []item) bool {
	if len(items) == 0 {
		return false
	}
	h, err := readHeader(items[0].json)
	return err == nil && h.Kind == ""
}

func (d *document) handOn(r Reader, items []item) error {
	for _, next := range items {
		if err := r.value(next, nil, *d.list, 1); err != nil {
			return err
		}
	}
	return nil
}

// finish hands on what is left of the document, given as JSON, and makes room for the next.
func (d *document) finish(r Reader, value json.RawMessage) error {
	defer func() { *d = document{text: d.text[:0]} }()
	if d.list == nil {
		return r.value(item{d.Place, slices.Clone(value)}, d.itemLines, header{}, 0)
	}
	h, err := readHeader(value)
	if err != nil || !h.isList() {
		return d.Errorf(`this has more than %d MiB of "items", but its kind is no List`, batchSize>>20)
	}
	d.list = &h
	return d.handOn(r, d.held)
}
