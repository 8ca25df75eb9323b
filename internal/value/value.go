// Package value encodes the values that travel whole. It is gob, which cannot say nil, after a byte
// that can.
package value

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
)

const (
	isNil = iota
	isGob
)

// Encode returns the bytes of v.
func Encode[T any](v T) (_ []byte, err error) {
	if r := reflect.ValueOf(&v).Elem(); (r.Kind() == reflect.Pointer || r.Kind() == reflect.Interface) && r.IsNil() {
		return []byte{isNil}, nil
	}
	defer catch[T]("encode", &err)
	b := bytes.NewBuffer([]byte{isGob})
	err = gob.NewEncoder(b).Encode(&v)
	return b.Bytes(), err
}

// Decode is the inverse of [Encode].
func Decode[T any](b []byte) (v T, err error) {
	defer catch[T]("decode", &err)
	switch {
	case len(b) == 0:
		return v, errors.New("there are no bytes")
	case b[0] == isNil:
		return v, nil
	}
	var decoded T // gob leaves behind what it got through
	if err := gob.NewDecoder(bytes.NewReader(b[1:])).Decode(&decoded); err != nil {
		return v, err
	}
	return decoded, nil
}

// catch names the type in an error, or in a panic, which is how gob reports a nil pointer deeper down.
func catch[T any](verb string, err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("%v", cause)
	}
	if *err != nil {
		*err = fmt.Errorf("cannot %s a value of type %v: %w", verb, reflect.TypeFor[T](), *err)
	}
}
