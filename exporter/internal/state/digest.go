package state

import (
	"hash/maphash"
	"math/bits"
	"reflect"
)

// measurement is a digest of what is steady in a record, and about how many bytes of
// JSON the whole takes. A record and its stored copy have the same digest.
type measurement struct{ digest, weight uint32 }

// scale measures records. Each is measured at every change and in a takeover,
// and this takes a fraction of the time of encoding it. The zero scale is ready.
type scale struct{ steady Record }

func (s *scale) measure(record *Record) measurement {
	evidence := s.steady.Evidence[:0]
	evidence = append(evidence, record.Evidence...)
	s.steady = *record
	s.steady.Evidence = evidence
	s.steady.steady()

	m := measurer{weight: len(record.Message)}
	m.add(reflect.ValueOf(&s.steady).Elem())
	return measurement{uint32(m.digest >> 32), uint32(m.weight)}
}

// keyWeight and numberWeight are about what JSON spends on a field's name, and on a time or a hash.
const keyWeight, numberWeight = 14, 14

var digestSeed = maphash.MakeSeed()

type measurer struct {
	digest uint64
	weight int
}

// add takes in what JSON would keep of a value: no unexported field, no order
// of a map, and no difference between nil and empty.
func (m *measurer) add(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Field(i); field.CanInterface() {
				m.add(field)
			}
		}
	case reflect.Slice:
		m.mix(uint64(v.Len()), 0)
		for i := range v.Len() {
			m.add(v.Index(i))
		}
	case reflect.Map:
		m.addMap(v)
	case reflect.Pointer:
		m.mixBool(v.IsNil(), 0)
		if !v.IsNil() {
			m.add(v.Elem())
		}
	case reflect.String:
		m.mixString(v.String())
	case reflect.Bool:
		m.mixBool(v.Bool(), keyWeight)
	case reflect.Int, reflect.Int32, reflect.Int64:
		m.mix(uint64(v.Int()), keyWeight+numberWeight)
	default:
		// This panics for a kind that no record has had, so any test of the state shows it.
		m.mix(v.Uint(), keyWeight+numberWeight)
	}
}

// addMap is for labels, which are a record's only maps.
func (m *measurer) addMap(v reflect.Value) {
	var sum uint64
	var weight int
	for key, value := range v.Interface().(map[string]string) {
		var pair measurer
		pair.mixString(key)
		pair.mixString(value)
		sum += pair.digest
		weight += pair.weight
	}
	m.mix(sum, weight)
}

func (m *measurer) mixString(s string) {
	var hash uint64
	if s != "" {
		hash = maphash.String(digestSeed, s)
	}
	m.mix(hash, keyWeight+len(s))
}

func (m *measurer) mixBool(b bool, weight int) {
	var bit uint64
	if b {
		bit = 1
	}
	m.mix(bit, weight)
}

// mix takes one value. Zero has no weight, since most fields are then left out.
func (m *measurer) mix(value uint64, weight int) {
	const odd = 0x9e3779b97f4a7c15
	m.digest = ((bits.RotateLeft64(m.digest, 29) ^ value) + 1) * odd
	if value != 0 {
		m.weight += weight
	}
}
