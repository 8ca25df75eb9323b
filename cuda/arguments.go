package cuda

import (
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/tutti-go/tutti/internal/elem"
	"github.com/tutti-go/tutti/internal/raw"
)

// A parameter is one of a kernel's, as PTX declares it. The driver checks arguments hardly at all, and
// a kernel that takes garbage for a pointer breaks the context for the whole process.
type parameter struct {
	size, align int
	class       byte // 'f' for a float, 'u' or 's' for an integer or a pointer, 'b' for just bytes
}

var (
	commentPattern = regexp.MustCompile(`//.*|(?s)/\*.*?\*/`)
	entryPattern   = regexp.MustCompile(`\.entry\s+([\w$]+)\s*\(([^)]*)\)`)

	// An alignment after the type is that of what a pointer points to.
	parameterPattern = regexp.MustCompile(`^\s*\.param\s+(?:\.align\s+(\d+)\s+)?\.([bfsu])(8|16|32|64)\b[^[]*(?:\[(\d+)\])?\s*$`)
)

// signatures returns the parameters of the kernels in PTX, by name. It leaves out any that it cannot read.
func signatures(ptx []byte) map[string][]parameter {
	all := make(map[string][]parameter)
	for _, entry := range entryPattern.FindAllStringSubmatch(string(commentPattern.ReplaceAll(ptx, nil)), -1) {
		if parameters, ok := parseParameters(entry[2]); ok {
			all[entry[1]] = parameters
		}
	}
	return all
}

func parseParameters(list string) (parameters []parameter, ok bool) {
	number := func(digits string, otherwise int) int {
		if n, err := strconv.Atoi(digits); err == nil && n > 0 {
			return n
		}
		return otherwise
	}
	parameters = []parameter{}
	for text := range strings.FieldsFuncSeq(strings.TrimSpace(list), func(r rune) bool { return r == ',' }) {
		m := parameterPattern.FindStringSubmatch(text)
		if m == nil {
			return nil, false
		}
		unit := number(m[3], 8) / 8
		parameters = append(parameters, parameter{size: unit * number(m[4], 1), align: number(m[1], unit), class: m[2][0]})
	}
	return parameters, true
}

// check says why a value cannot be the parameter's, if so.
func (p parameter) check(v reflect.Value) error {
	switch size := int(v.Type().Size()); {
	case size != p.size:
		return fmt.Errorf("has %d bytes where the kernel takes %d", size, p.size)
	case p.class == 'f' && (v.CanInt() || v.CanUint()):
		return fmt.Errorf("is not the float%d that the kernel takes", 8*p.size)
	case (p.class == 'u' || p.class == 's') && v.CanFloat():
		return fmt.Errorf("is not the %d-bit integer or pointer that the kernel takes", 8*p.size)
	}
	return nil
}

// pack lays arguments out as C does the fields of a struct, and checks them unless parameters is nil.
func pack(args []any, parameters []parameter) (packed []byte, err error) {
	for i, arg := range args {
		v := reflect.ValueOf(arg)
		if v.IsValid() && v.CanConvert(reflect.TypeFor[raw.Buffer]()) {
			address, err := addressOf(v.Convert(reflect.TypeFor[raw.Buffer]()).Interface().(raw.Buffer))
			if err != nil {
				return nil, fmt.Errorf("argument %d: %w", i, err)
			}
			v = reflect.ValueOf(address)
		}
		b, ok := elem.BytesOfValue(v)
		if !ok {
			return nil, fmt.Errorf("argument %d is a %T, which means nothing to a GPU", i, arg)
		}
		align := v.Type().Align()
		if i < len(parameters) {
			if err := parameters[i].check(v); err != nil {
				return nil, fmt.Errorf("argument %d, of type %T, %w", i, arg, err)
			}
			align = parameters[i].align // Go has no type that is aligned as a float4 is
		}
		packed = append(append(packed, make([]byte, -len(packed)&(align-1))...), b...)
	}
	if parameters != nil && len(args) != len(parameters) {
		return nil, fmt.Errorf("the kernel takes %d arguments, not %d", len(parameters), len(args))
	}
	return packed, nil
}
