package elem

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/x448/float16"
)

func typeOf[T any](t *testing.T) Type {
	got, err := Of[T]()
	require.NoError(t, err)
	return got
}

func TestBasicTypesHaveTheirNames(t *testing.T) {
	type celsius float64
	for name, got := range map[string]Type{
		"bool": typeOf[bool](t), "int": typeOf[int](t), "int8": typeOf[int8](t), "int64": typeOf[int64](t),
		"uint": typeOf[uint](t), "uint16": typeOf[uint16](t), "uintptr": typeOf[uintptr](t),
		"float32": typeOf[float32](t), "float64": typeOf[celsius](t), "complex128": typeOf[complex128](t),
		"float16": typeOf[float16.Float16](t), "bfloat16": typeOf[struct{ b BFloat16Bits }](t),
	} {
		assert.Equal(t, name, got.String())
	}
}

func TestCompositesAreKnownByLayout(t *testing.T) {
	point := typeOf[struct{ X, Y float32 }](t)
	assert.Equal(t, point, typeOf[struct{ U, V float32 }](t))
	assert.NotEqual(t, point, typeOf[struct{ X, Y int32 }](t))
	assert.NotEqual(t, point, typeOf[[2]float32](t))
	assert.Contains(t, point.String(), "X float32")
}

func TestPointersAreFoundAtAnyDepth(t *testing.T) {
	_, err := Of[[2]struct {
		n    int
		name [1]string
	}]()
	assert.ErrorContains(t, err, "holds pointers")
	_, err = Of[any]()
	assert.ErrorContains(t, err, "Value functions")
}
