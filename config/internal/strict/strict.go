// Package strict decodes a YAML or JSON file into tagged structs through viper,
// and reports every fault with its line and column.
//
// Viper's own YAML codec forgets positions, lower-cases every key and guesses
// types. The codec here reads each value as the type of its field, so `no` and
// `1.10` stay text where text is wanted. It knows these tags:
//
//	mapstructure  the key, or ",squash"
//	enum          the allowed values, in any letter case
//	required      "true" if the key must be there
//	default       the value of a missing key, outside lists and maps
//	most          on a list of records, how many of their type the file may hold
//	shorthand     "true" on the field that a lone scalar stands for
package strict

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"

	"github.com/go-viper/mapstructure/v2"
	"github.com/spf13/viper"
)

// MaxBytes is the size of the largest file.
const MaxBytes = 4 << 20

// Read returns the content of a file of at most MaxBytes.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s: %s", path, tooLarge)
	}
	return data, nil
}

const tooLarge = "the file is larger than the limit of 4 MiB"

// Decode fills the struct that into points to with all that can be read. The
// caller goes on to its own checks, and then asks the document for its Err. An
// error here means that nothing could be read.
func Decode(name string, data []byte, into any) (*Document, error) {
	c := &codec{doc: &Document{name: name}, target: reflect.TypeOf(into).Elem(), fields: map[reflect.Type][]Field{}, records: map[reflect.Type]int{}}
	v := viper.NewWithOptions(viper.WithDecoderRegistry(c))
	v.SetConfigType("yaml")
	setDefaults(v, "", c.target)
	if err := v.ReadConfig(bytes.NewReader(data)); err != nil {
		return nil, c.doc.Err()
	}
	err := v.UnmarshalExact(into, func(config *mapstructure.DecoderConfig) {
		config.WeaklyTypedInput = false
		config.DecodeHook = nil
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c.doc, nil
}

func setDefaults(v *viper.Viper, prefix string, t reflect.Type) {
	for _, f := range Fields(t) {
		if value := f.Default(); value != nil {
			v.SetDefault(prefix+f.Key, value)
		} else if ShapeOf(f.Type) == Record && f.Type.Kind() == reflect.Struct {
			setDefaults(v, prefix+f.Key+".", f.Type)
		}
	}
}

// Field is a key of a struct.
type Field struct {
	Key  string
	Type reflect.Type
	Tag  reflect.StructTag
}

// Fields returns the keys of a struct type, those of squashed structs included.
func Fields(t reflect.Type) []Field {
	var fields []Field
	for f := range Indirect(t).Fields() {
		key, options, _ := strings.Cut(f.Tag.Get("mapstructure"), ",")
		if options == "squash" {
			fields = append(fields, Fields(f.Type)...)
		} else if key != "" && key != "-" {
			fields = append(fields, Field{Key: key, Type: f.Type, Tag: f.Tag})
		}
	}
	return fields
}

// Is reports whether a tag such as required is set.
func (f Field) Is(tag string) bool { return f.Tag.Get(tag) == "true" }

// Enum returns the allowed values, or nil for any.
func (f Field) Enum() []string {
	if text := f.Tag.Get("enum"); text != "" {
		return strings.Split(text, ",")
	}
	return nil
}

// Default returns the value of the default tag, or nil.
func (f Field) Default() any {
	text, ok := f.Tag.Lookup("default")
	if !ok {
		return nil
	}
	if ShapeOf(f.Type) == List {
		return strings.Split(text, ",")
	}
	value, err := parseScalar(text, f.Type)
	if err != nil {
		panic(fmt.Sprintf("the default tag of %s %v", f.Key, err))
	}
	return value
}

// Shape is what a type looks like in a file.
type Shape int

// The shapes. A Record has fixed keys, and a Table has the user's own.
const (
	Scalar Shape = iota
	List
	Record
	Table
)

// ShapeOf returns the shape of t, or of what it points to.
func ShapeOf(t reflect.Type) Shape {
	t = Indirect(t)
	switch {
	case reflect.PointerTo(t).Implements(textType):
		return Scalar
	case t.Kind() == reflect.Slice:
		return List
	case t.Kind() == reflect.Struct:
		return Record
	case t.Kind() == reflect.Map:
		return Table
	default:
		return Scalar
	}
}

// Indirect returns what t points to, or t.
func Indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}
