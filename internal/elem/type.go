package elem

import (
	"fmt"
	"hash/fnv"
	"io"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/x448/float16"
)

// A Type identifies an element type without pointers. A defined type has the Type of what it is
// defined on; arrays and structs are identified by their layout.
type Type uint32

// The basic types.
const (
	None Type = iota
	Bool
	Int
	Int8
	Int16
	Int32
	Int64
	Uint
	Uint8
	Uint16
	Uint32
	Uint64
	Uintptr
	Float32
	Float64
	Complex64
	Complex128
	Float16
	BFloat16
	Value // the bytes of an encoded value of any type
)

// BFloat16Bits marks a struct that has it as its only field as a [BFloat16].
type BFloat16Bits uint16

var basics = [...]struct {
	name string
	size int
}{
	None: {"nothing", 0}, Bool: {"bool", 1},
	Int: {"int", strconv.IntSize / 8}, Int8: {"int8", 1}, Int16: {"int16", 2}, Int32: {"int32", 4}, Int64: {"int64", 8},
	Uint: {"uint", strconv.IntSize / 8}, Uint8: {"uint8", 1}, Uint16: {"uint16", 2}, Uint32: {"uint32", 4}, Uint64: {"uint64", 8},
	Uintptr: {"uintptr", strconv.IntSize / 8},
	Float32: {"float32", 4}, Float64: {"float64", 8}, Complex64: {"complex64", 8}, Complex128: {"complex128", 16},
	Float16: {"float16", 2}, BFloat16: {"bfloat16", 2},
	Value: {"a gob value", 1},
}

// A composite Type has its top bit set, then a hash of the layout, then the size in bytes, which
// saturates and serves only to describe the type to a person.
const (
	composite = 1 << 31
	sizeMask  = 1<<10 - 1
)

// Size returns the size in bytes of a basic type, and 0 for any other.
func (t Type) Size() int {
	if int64(t) < int64(len(basics)) {
		return basics[t].size
	}
	return 0
}

func (t Type) String() string {
	name, known := names.Load(t)
	switch {
	case int64(t) < int64(len(basics)):
		return basics[t].name
	case known:
		return name.(string)
	case t&composite == 0:
		return fmt.Sprintf("value of type #%x", uint32(t))
	case t&sizeMask == sizeMask:
		return fmt.Sprintf("large struct #%x", uint32(t&^composite>>10))
	}
	return fmt.Sprintf("struct of %d bytes #%x", uint32(t&sizeMask), uint32(t&^composite>>10))
}

// Of returns the Type of T, or an error if T holds pointers.
func Of[T any]() (Type, error) {
	t := reflect.TypeFor[T]()
	if kind := t.Kind(); kind <= reflect.Complex128 && kind != reflect.Uint16 { // known here without a call
		return Type(kind), nil
	}
	return of(t)
}

// OfValue returns a Type for encoded values of T, by the name of T with any pointers taken off.
func OfValue[T any]() Type {
	name, hash := strings.TrimLeft(reflect.TypeFor[T]().String(), "*"), fnv.New32a()
	fmt.Fprint(hash, name)
	id := Type(hash.Sum32())&^composite | composite>>1
	names.LoadOrStore(id, name)
	return id
}

// composites caches the Type of each array and struct type seen so far.
var composites sync.Map // reflect.Type → Type

// names has, for errors, the first Go type that this process has seen with each of those Types.
var names sync.Map // Type → string

func of(t reflect.Type) (Type, error) {
	if b := basic(t); b != None {
		return b, nil
	}
	if known, ok := composites.Load(t); ok {
		return known.(Type), nil
	}
	layout := fnv.New32a()
	if !describe(layout, t) {
		return None, fmt.Errorf("element type %v holds pointers, which mean nothing to another rank: "+
			"use the Value functions, such as SendValue or BroadcastValue", t)
	}
	id := composite | Type(layout.Sum32())&^sizeMask | Type(min(t.Size(), sizeMask))
	if t.Kind() == reflect.Struct && t.NumField() == 1 && t.Field(0).Type == reflect.TypeFor[BFloat16Bits]() {
		id = BFloat16
	}
	composites.Store(t, id)
	names.LoadOrStore(id, t.String())
	return id, nil
}

// basic relies on the constants from Bool to Complex128 having the values of their reflect.Kind.
func basic(t reflect.Type) Type {
	switch kind := t.Kind(); {
	case kind == reflect.Uint16 && t == reflect.TypeFor[float16.Float16]():
		return Float16
	case kind <= reflect.Complex128:
		return Type(kind)
	}
	return None
}

// describe writes the layout of t, and reports whether t is free of pointers.
func describe(w io.Writer, t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		fmt.Fprintf(w, "[%d]", t.Len())
		return describe(w, t.Elem())
	case reflect.Struct:
		fmt.Fprintf(w, "{%d}", t.NumField())
		for field := range t.Fields() {
			fmt.Fprintf(w, "@%d", field.Offset)
			if !describe(w, field.Type) {
				return false
			}
		}
		return true
	}
	b := basic(t)
	fmt.Fprint(w, b)
	return b != None
}
