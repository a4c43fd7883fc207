package state

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"io"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/violation-exporter/violation-exporter/exporter/internal/model"
	"github.com/violation-exporter/violation-exporter/exporter/internal/schedule"
)

// fixture returns the shard that must never be changed, and its lines.
func fixture(tb testing.TB) (shard, lines []byte) {
	tb.Helper()
	shard, err := os.ReadFile("testdata/format-1/0000.shard")
	if err != nil {
		tb.Fatal(err)
	}
	_, body, _ := bytes.Cut(shard, []byte("\n"))
	zip, err := gzip.NewReader(bytes.NewReader(body))
	if err == nil {
		lines, err = io.ReadAll(zip)
	}
	if err != nil {
		tb.Fatal(err)
	}
	return shard, lines
}

func TestEveryFieldOfTheFixtureIsStillRead(t *testing.T) {
	_, lines := fixture(t)
	for line := range bytes.Lines(lines) {
		strict := json.NewDecoder(bytes.NewReader(line))
		strict.DisallowUnknownFields()
		if err := strict.Decode(new(Record)); err != nil {
			t.Errorf("%v: %s", err, line)
		}
	}
}

func TestEveryFieldIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/state.md")
	if err != nil {
		t.Fatal(err)
	}
	var check func(reflect.Type)
	check = func(of reflect.Type) {
		if of.Kind() == reflect.Slice {
			of = of.Elem()
		}
		if of.Kind() != reflect.Struct {
			return
		}
		for field := range of.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			check(field.Type)
			if !field.Anonymous && !bytes.Contains(page, []byte("`"+name+"`")) {
				t.Errorf("docs/state.md lacks %s.%s (%q)", of, field.Name, name)
			}
		}
	}
	check(reflect.TypeFor[Record]())
}

func decodeShard(name string, data []byte) ([]Record, error) { return new(batch).decode(name, data) }

func TestUnknownFieldsAreIgnored(t *testing.T) {
	shard, lines := fixture(t)
	for _, before := range []string{`"cluster":`, `"class":`, `"receiver":`} {
		lines = bytes.ReplaceAll(lines, []byte(before), []byte(`"later":{"a":[1,null]},`+before))
	}
	want, wantErr := decodeShard("0000", shard)
	got, err := decodeShard("0000", pack(format, lines))
	if err != nil || wantErr != nil || len(want) == 0 || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v, %v", got, err, want, wantErr)
	}
}

func TestNothingOfASpentRecordShowsInTheNext(t *testing.T) {
	shard, _ := fixture(t)
	spent, err := decodeShard("0000", shard)
	if err != nil {
		t.Fatal(err)
	}
	sparse := pack(format, bytes.Repeat([]byte(`{"engine":"x","evidence":[{}],"destinations":[{}]}`), len(spent)))
	want, wantErr := decodeShard("0000", sparse)
	got, err := (&batch{records: spent}).decode("0000", sparse)
	if err != nil || wantErr != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v; want %+v, %v", got, err, want, wantErr)
	}
}

func TestDamageIsNamed(t *testing.T) {
	shard, lines := fixture(t)
	for cause, data := range map[string][]byte{
		"does not begin as a shard":          pack(0, lines),
		"checksum":                           append(bytes.Clone(shard), '\n'),
		"record 6: jsontext: unexpected EOF": pack(format, append(bytes.Clone(lines), `{"engine":`...)),
		"record 1: json":                     pack(format, []byte(`{"engine": 1}`)),
		"record 1 names no engine":           pack(format, []byte("{}\n")),
		"more than 64 MiB":                   pack(format, append(bytes.Repeat([]byte("\n"), maxUnpacked+1), lines...)),
	} {
		if records, err := decodeShard("0000", data); err == nil || !strings.Contains(err.Error(), cause) || records != nil {
			t.Errorf("%d records and %v, want %q", len(records), err, cause)
		}
	}
}

func TestRandomRecordsComeBackAndNoFlippedBitChangesThem(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	alphabet := []rune("a\"\\\n\r\x00<&é\u2028😀")
	var reused encoder
	for range 200 {
		want := make([]Record, 1+random.IntN(5))
		for i := range want {
			text := make([]rune, random.IntN(20))
			for j := range text {
				text[j] = alphabet[random.IntN(len(alphabet))]
			}
			want[i] = record(i)
			want[i].Message, want[i].Episode, want[i].Opened = string(text), model.Hash(random.Uint64()), schedule.Instant(random.Int64())
		}
		data, err := reused.encode(want)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := decodeShard("0000", data); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
		data[random.IntN(len(data))] ^= 1 << random.IntN(8)
		if got, err := decodeShard("0000", data); err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("a flipped bit gave %+v", got)
		}
	}
}

// FuzzShard also takes its input for a shard's lines, since no mutation gets past the checksum.
func FuzzShard(f *testing.F) {
	shard, lines := fixture(f)
	f.Add(shard)
	f.Add(lines)
	f.Add([]byte(`{"engine":"x","opened":1,"evidence":[{"class":"?","verdict":"?"}],"destinations":[{"receiver":"stdout","sink":"stdout","owed":true}]}` + "\n" + `{"engine":"x","episode":"1"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, shard := range [][]byte{data, pack(format, data)} {
			loaded := &Loaded{shards: []*loadedShard{{name: "0000", data: shard}}}
			loaded.countRecords()
			r := newRig(t, nil)
			r.Restore(loaded, r.restore)
			r.ledger.Start(1)
			saved := r.Shards.records(r.Shards.named("0000"), nil)
			written, err := r.encoder.encode(saved)
			if err != nil {
				t.Fatal(err)
			}
			if again, err := decodeShard("0000", written); err != nil || len(again) != len(saved) {
				t.Fatalf("%d records were written, and %d read back: %v", len(saved), len(again), err)
			}
		}
	})
}

// The episodes of one violation are restored in order only if the first pass has counted them together.
func TestTheFirstPassFindsTheIdentitiesThatDecodingDoes(t *testing.T) {
	released, _ := fixture(t)
	odd := record(1)
	odd.Cluster, odd.Workload.Name, odd.Rule = `,"action":`, `a\\","action":"x`, "\n"
	written, err := new(encoder).encode([]Record{record(0), odd})
	must(t, err)
	for _, data := range [][]byte{released, written} {
		records, err := decodeShard("0000", data)
		must(t, err)
		var want []violationHash
		for i := range records {
			want = append(want, hashViolation(records[i].Identity))
		}
		if got := (&loadedShard{data: data}).violations(); len(want) < 2 || !reflect.DeepEqual(got, want) {
			t.Errorf("got %x, want %x", got, want)
		}
	}
}
