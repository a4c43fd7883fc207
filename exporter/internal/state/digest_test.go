package state

import (
	"encoding/json"
	"reflect"
	"testing"
)

// vary sets each value under v in turn, from zero to something else, and calls changed with its path.
func vary(v reflect.Value, path string, changed func(path string)) {
	switch v.Kind() {
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				vary(value, path+"."+field.Name, changed)
			}
		}
		return
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		changed(path)
		vary(v.Index(0), path, changed)
		return
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		changed(path)
		vary(v.Elem(), path, changed)
		return
	case reflect.Map:
		v.Set(reflect.ValueOf(map[string]string{"a": "1", "b": "2", "c": "3"}))
	case reflect.String:
		v.SetString("text")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
	changed(path)
}

func TestTheDigestChangesWithTheSteadyJSONAndOutlastsAShard(t *testing.T) {
	var r Record
	steadyJSON := func() string {
		var copied Record
		text, _ := json.Marshal(&r)
		if err := json.Unmarshal(text, &copied); err != nil {
			t.Fatal(err)
		}
		copied.steady()
		text, _ = json.Marshal(&copied)
		return string(text)
	}
	lastText := steadyJSON()
	var s scale
	lastDigest := s.measure(&r).digest
	vary(reflect.ValueOf(&r).Elem(), "Record", func(path string) {
		text := steadyJSON()
		digest := s.measure(&r).digest
		if (text == lastText) != (digest == lastDigest) {
			t.Errorf("%s: the JSON changed: %t; the digest changed: %t", path, text != lastText, digest != lastDigest)
		}
		lastText, lastDigest = text, digest
	})

	// Every field is set by now, so this also shows that the decoder reads all that the encoder writes.
	data, err := new(encoder).encode([]Record{r})
	if err != nil {
		t.Fatal(err)
	}
	stored, err := decodeShard(headShard, data)
	if err != nil || !reflect.DeepEqual(stored, []Record{r}) {
		t.Fatalf("got %+v, %v; want %+v", stored, err, r)
	}
	measured := s.measure(&stored[0])
	digest, weight := measured.digest, measured.weight
	if size := len(lastText); digest != lastDigest || int(weight) < size/2 || int(weight) > 2*size {
		t.Errorf("stored, it has digest %x and weight %d; want %x and about %d", digest, weight, lastDigest, size)
	}
}
