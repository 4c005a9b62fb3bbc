package scheme

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// An event that the app's parser would take must not be refused here.
var lenient = []jsontext.Options{jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)}

// TrimBOM returns text without its byte order mark.
func TrimBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\uFEFF")) }

// Pick checks that document is one JSON object and returns the named members
// without copying them; an absent one is nil. Of repeated names the last
// counts, as in most apps' parsers. Its errors quote nothing from document.
func Pick(document []byte, names ...string) ([]jsontext.Value, error) {
	document = TrimBOM(document)
	decoder := jsontext.NewDecoder(bytes.NewBuffer(document), lenient...)
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return nil, errors.New("is not a JSON object")
	}
	values := make([]jsontext.Value, len(names))
	var name []byte
	for decoder.PeekKind() != '}' {
		quoted, err := decoder.ReadValue()
		if err != nil {
			return nil, syntaxError(err)
		}
		name, _ = jsontext.AppendUnquote(name[:0], quoted)
		value, err := decoder.ReadValue()
		if err != nil {
			return nil, syntaxError(err)
		}
		for i := range names {
			if names[i] == string(name) {
				end := int(decoder.InputOffset())
				values[i] = document[end-len(value) : end]
			}
		}
	}
	if _, err := decoder.ReadToken(); err != nil {
		return nil, syntaxError(err)
	}
	if _, err := decoder.ReadToken(); err != io.EOF { //nolint:errorlint // a wrapped EOF is a cut-off second value
		return nil, errors.New("goes on after its JSON object")
	}
	return values, nil
}

func syntaxError(err error) error {
	var offset int64
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = syntax.ByteOffset
	}
	return fmt.Errorf("is not valid JSON, or nests over 10,000 deep, at byte %d", offset)
}

// stringOf returns a JSON string's text, and "" for any other value.
func stringOf(value jsontext.Value) string {
	if value.Kind() != '"' {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, value)
	return string(text)
}

// lookUp returns the string or number at the first of the dotted paths that
// has one. A number keeps its digits: as a float, two large ids could be equal.
func lookUp(document []byte, paths []string) (string, error) {
	texts, err := lookUpEach(document, paths)
	return cmp.Or(texts...), err
}

// lookUpEach reads the whole document once, however many paths there are.
func lookUpEach(document []byte, paths []string) ([]string, error) {
	heads := make([]string, len(paths))
	for i, path := range paths {
		heads[i], _, _ = strings.Cut(path, ".")
	}
	values, err := Pick(document, heads...)
	if err != nil {
		return nil, err
	}
	texts := make([]string, len(paths))
	for i, value := range values {
		_, rest, nested := strings.Cut(paths[i], ".")
		switch {
		case nested:
			texts[i], _ = lookUp(value, []string{rest})
		case value.Kind() == '0':
			texts[i] = string(value)
		default:
			texts[i] = stringOf(value)
		}
	}
	return texts, nil
}
