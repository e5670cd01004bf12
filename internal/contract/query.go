package contract

import (
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"time"

	"waybill/internal/fault"
)

// EncodeQuery spells the fields of the struct in that are not zero as a query.
func EncodeQuery(in any) string {
	query := url.Values{}
	for field, value := range reflect.ValueOf(in).Fields() {
		if !value.IsZero() {
			encodeValue(query, queryName(field), value)
		}
	}
	return query.Encode()
}

func encodeValue(query url.Values, name string, value reflect.Value) {
	switch value.Kind() {
	case reflect.Slice:
		for _, item := range value.Seq2() {
			encodeValue(query, name, item)
		}
	case reflect.Struct:
		at, _ := reflect.TypeAssert[time.Time](value)
		query.Add(name, at.Format(time.RFC3339Nano))
	case reflect.Bool:
		query.Add(name, strconv.FormatBool(value.Bool()))
	case reflect.String:
		query.Add(name, value.String())
	default:
		query.Add(name, strconv.FormatInt(value.Int(), 10))
	}
}

// DecodeQuery fills the struct that out points to. A list may be repeated or
// joined with commas. An empty value counts as none.
func DecodeQuery(query url.Values, out any) error {
	for field, value := range reflect.ValueOf(out).Elem().Fields() {
		name := queryName(field)
		for _, text := range query[name] {
			if want := decodeValue(text, value); want != "" && text != "" {
				return fault.New(fault.Client, "bad-request", "%s must be %s, not %q", name, want, text)
			}
		}
	}
	return nil
}

// decodeValue sets value from text, or says what text should have been.
func decodeValue(text string, value reflect.Value) (want string) {
	switch value.Kind() {
	case reflect.Slice:
		for item := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
			value.Set(reflect.Append(value, reflect.ValueOf(item).Convert(value.Type().Elem())))
		}
	case reflect.Struct:
		at, err := time.Parse(time.RFC3339Nano, text)
		if err != nil {
			return "a time such as 2027-01-02T15:04:05Z"
		}
		value.Set(reflect.ValueOf(at))
	case reflect.Bool:
		yes, err := strconv.ParseBool(text)
		if err != nil {
			return "true or false"
		}
		value.SetBool(yes)
	case reflect.String:
		value.SetString(text)
	default:
		n, err := strconv.ParseUint(text, 10, value.Type().Bits()-1)
		if err != nil {
			return "a whole number"
		}
		value.SetInt(int64(n))
	}
	return ""
}

func queryName(field reflect.StructField) string {
	name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return name
}
