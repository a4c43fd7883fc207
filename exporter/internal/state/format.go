// Package state keeps the ledger across restarts, in shards that are written
// only when they change. docs/state.md describes the format.
package state

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/klauspost/compress/gzip"
)

// format changes only when an older version would misread a shard. A new field
// needs no new format, since unknown fields are ignored.
const format = 1

const (
	magic = "violation-exporter-state"
	// maxUnpacked keeps a damaged or planted shard from filling memory.
	maxUnpacked = 64 << 20
)

// NewerFormatError is for state that a later version wrote.
type NewerFormatError struct {
	Shard  string
	Format int
}

func (e *NewerFormatError) Error() string {
	return fmt.Sprintf("state shard %s has format %d, and this version reads only format %d. Nothing was changed. "+
		"Run the newer version again, or start afresh with another --state directory or --name, which announces every open violation again",
		e.Shard, e.Format, format)
}

// encoder reuses its compressor, which is large.
type encoder struct{ zip *gzip.Writer }

// encode returns the line "violation-exporter-state FORMAT SHA256", and then
// the records as gzipped lines of JSON, which is what the checksum covers.
func (e *encoder) encode(records []Record) ([]byte, error) {
	var body bytes.Buffer
	if e.zip == nil {
		// The level is valid, so there is no error.
		e.zip, _ = gzip.NewWriterLevel(&body, gzip.BestSpeed)
	} else {
		e.zip.Reset(&body)
	}
	lines := json.NewEncoder(e.zip)
	lines.SetEscapeHTML(false)
	for i := range records {
		if err := lines.Encode(&records[i]); err != nil {
			return nil, err
		}
	}
	if err := e.zip.Close(); err != nil {
		return nil, err
	}
	return append(fmt.Appendf(nil, "%s %d %x\n", magic, format, sha256.Sum256(body.Bytes())), body.Bytes()...), nil
}

// unwrap checks a shard's first line, and returns the rest.
func unwrap(name string, data []byte) ([]byte, error) {
	head, body, _ := bytes.Cut(data, []byte("\n"))
	var version int
	var sum string
	fields, _ := fmt.Sscanf(string(head[:min(len(head), 256)]), magic+" %d %s", &version, &sum)
	switch {
	case fields > 0 && version > format:
		return nil, &NewerFormatError{Shard: name, Format: version}
	case fields < 2 || version != format:
		return nil, errors.New("it does not begin as a shard does")
	case sum != fmt.Sprintf("%x", sha256.Sum256(body)):
		return nil, errors.New("its checksum does not match")
	default:
		return body, nil
	}
}

// decoding reads what the standard library writes. The library that is to replace
// that one is used here because it is faster, and a takeover waits for it. It
// stops at the first error, which spares it a second pass over each record.
var decoding = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// decodeOver returns a shard's records, in the memory of some that are no longer needed.
func decodeOver(spent []Record, unpacked []byte) ([]Record, error) {
	records := spent[:0]
	lines := jsontext.NewDecoder(bytes.NewBuffer(unpacked), decoding)
	for {
		grown, record := appendEmpty(records)
		err := jsonv2.UnmarshalDecode(lines, record)
		switch {
		case errors.Is(err, io.EOF):
			return records, nil
		case err != nil:
			return nil, fmt.Errorf("record %d: %w", len(grown), err)
		case record.Engine == "":
			return nil, fmt.Errorf("record %d names no engine", len(grown))
		}
		records = grown
	}
}

// unpacker reuses its decompressor and its buffer, which are large.
type unpacker struct {
	zip   gzip.Reader
	lines bytes.Buffer
}

// unpack returns a shard's lines, which are valid until the next call.
func (u *unpacker) unpack(name string, data []byte) ([]byte, error) {
	body, err := unwrap(name, data)
	if err != nil {
		return nil, err
	}
	if err := u.zip.Reset(bytes.NewReader(body)); err != nil {
		return nil, err
	}
	u.lines.Reset()
	size, err := u.lines.ReadFrom(io.LimitReader(&u.zip, maxUnpacked+1))
	if size > maxUnpacked {
		return nil, fmt.Errorf("it unpacks to more than %d MiB", maxUnpacked>>20)
	}
	return u.lines.Bytes(), err
}
