package source

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// jsonLines reads one object a line. It finds the members itself, without copying them, and leaves
// escapes, the nested values that no path leads into, and the wording of errors to encoding/json.
type jsonLines struct {
	mapping *mapping
	path    string     // of the value that it reads, with a dot after it; empty for the line
	names   []jsonName // of the previous line's members: the next line nearly always repeats them
}

type jsonName struct {
	quoted    string
	key       string     // its whole path, as JSON
	inner     *jsonLines // if a path leads into it
	feeds     []input
	resembles input // if it feeds none; 0 for none
}

const maxRememberedNames = 256

func startsObject(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "{") }

func (j *jsonLines) read(line string, b *builder) (string, bool, error) {
	err := j.readWhole(line, b)
	if err == nil {
		return line, false, nil
	}
	// A cut line usually ends in a cut value, and that is not its real fault.
	var value json.RawMessage
	switch syntax, text := json.Unmarshal([]byte(line), &value), strings.TrimSpace(line); {
	case text == "{" || text == "[" || syntax == nil && !startsObject(line):
		err = errors.New("the line is not a whole JSON object; put one event on each line, with no list around them")
	case syntax != nil:
		err = fmt.Errorf("the line is not valid JSON: %w", syntax)
	}
	return line, false, err
}

var errJSON = errors.New("the line is not valid JSON")

// readObject reads the object that text starts with, and returns what follows it.
func (j *jsonLines) readObject(text string, escapes bool, b *builder) (rest string, err error) {
	rest, ok := cutMark(text, '{')
	if !ok {
		return "", errJSON
	}
	for member, more := 0, !strings.HasPrefix(rest, "}"); more; member++ {
		name := j.name(member, rest, escapes)
		if name == nil {
			return "", errJSON
		}
		if rest, ok = cutMark(rest[len(name.quoted):], ':'); !ok {
			return "", errJSON
		}
		if name.inner != nil && strings.HasPrefix(rest, "{") { // in one pass, without first finding its end
			rest, err = name.inner.readObject(rest, escapes, b)
		} else {
			length := valueLength(rest, escapes)
			rest, err = rest[length:], j.readMember(name, rest[:length], escapes, b)
		}
		if err != nil {
			return "", err
		}
		rest, more = cutMark(rest, ',')
	}
	if rest, ok = cutMark(rest, '}'); !ok {
		return "", errJSON
	}
	return rest, nil
}

// readWhole reads a text that must be one object.
func (j *jsonLines) readWhole(text string, b *builder) error {
	rest, err := j.readObject(text, strings.IndexByte(text, '\\') >= 0, b)
	if rest != "" {
		return errJSON
	}
	return err
}

// name returns the name that text starts with, or nil.
func (j *jsonLines) name(member int, text string, escapes bool) *jsonName {
	if member < len(j.names) && strings.HasPrefix(text, j.names[member].quoted) {
		return &j.names[member]
	}
	quoted := text[:stringLength(text, escapes)]
	for i := range j.names {
		if j.names[i].quoted == quoted {
			return &j.names[i]
		}
	}
	var plain string
	if json.Unmarshal([]byte(quoted), &plain) != nil {
		return nil
	}
	if len(j.names) == maxRememberedNames {
		j.names = j.names[:maxRememberedNames-1]
	}
	path := j.path + plain
	name := jsonName{quoted: strings.Clone(quoted), key: string(appendJSONString(nil, path)), feeds: j.mapping.columns[fold(path)], resembles: j.mapping.resembled(plain)}
	if j.mapping.under(path) != nil {
		name.inner = &jsonLines{mapping: j.mapping, path: path + "."}
	}
	j.names = append(j.names, name)
	return &j.names[len(j.names)-1]
}

// under returns the inputs that paths inside a member feed.
func (m *mapping) under(path string) (inputs []input) {
	for column, feeds := range m.columns {
		if strings.HasPrefix(column, fold(path)+".") {
			inputs = append(inputs, feeds...)
		}
	}
	return inputs
}

// readList takes a list's items for members that are named by their places, from 0.
func (j *jsonLines) readList(list string, escapes bool, b *builder) error {
	rest, _ := cutMark(list, '[')
	for place, more := 0, !strings.HasPrefix(rest, "]"); more; place++ {
		value := rest[:valueLength(rest, escapes)]
		if err := j.readMember(j.name(place, `"`+strconv.Itoa(place)+`"`, false), value, escapes, b); err != nil {
			return err
		}
		rest, more = cutMark(rest[len(value):], ',')
	}
	if rest != "]" {
		return errJSON
	}
	return nil
}

func (j *jsonLines) readMember(name *jsonName, value string, escapes bool, b *builder) error {
	isString := value != "" && value[0] == '"'
	plainString := isString && (!escapes || strings.IndexByte(value, '\\') < 0)
	switch {
	case name.feeds != nil && plainString:
		b.set(name.feeds, value[1:len(value)-1])
	case name.feeds != nil && isString:
		var text string
		if err := json.Unmarshal([]byte(value), &text); err != nil {
			return err
		}
		b.set(name.feeds, text)
	case name.inner != nil && strings.HasPrefix(value, "{"):
		return name.inner.readWhole(value, b)
	case name.inner != nil && strings.HasPrefix(value, "["):
		return name.inner.readList(value, escapes, b)
	case name.inner != nil && value == "null":
		b.set(j.mapping.under(strings.TrimSuffix(name.inner.path, ".")), "")
	case plainString:
		b.keepText(name.key, value[1:len(value)-1])
	case !json.Valid([]byte(value)):
		return errJSON
	case name.feeds == nil && value == "null" && j.mapping.typed: // an empty cell
	case name.feeds == nil:
		b.keep(name.key, value)
	case (value[0] == '{' || value[0] == '[') && name.feeds[0] < inputCount:
		b.fail(name.feeds[0], fmt.Errorf("%s must be a string or a number", name.key))
	case value == "null":
		b.set(name.feeds, "")
	default:
		b.isNumber = true
		b.set(name.feeds, value)
		b.isNumber = false
	}
	if in := name.resembles; in != 0 && name.feeds == nil && value != "null" && value != `""` {
		b.expected, b.misspelt[in] = b.expected|1<<in, name.key
	}
	return nil
}

func skipSpace(text string) string {
	for text != "" && text[0] <= ' ' && (text[0] == ' ' || text[0] == '\t' || text[0] == '\r' || text[0] == '\n') {
		text = text[1:]
	}
	return text
}

// cutMark removes a mark, and the space around it, from the start of text.
func cutMark(text string, mark byte) (string, bool) {
	if text = skipSpace(text); text == "" || text[0] != mark {
		return text, false
	}
	return skipSpace(text[1:]), true
}

// stringLength returns the length, with its quotes, of the string that text starts with, or 0.
func stringLength(text string, escapes bool) int {
	if text == "" || text[0] != '"' {
		return 0
	}
	if !escapes {
		if end := strings.IndexByte(text[1:], '"'); end >= 0 {
			return end + 2
		}
		return 0
	}
	for i := 1; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return i + 1
		}
	}
	return 0
}

// valueLength returns how far the value that text starts with reaches. Only a string is checked.
func valueLength(text string, escapes bool) int {
	if strings.HasPrefix(text, `"`) {
		return stringLength(text, escapes)
	}
	for depth, i := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			length := stringLength(text[i:], escapes)
			if length == 0 {
				return 0
			}
			i += length - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return i
			}
		case ',', ' ', '\t', '\r', '\n':
			if depth == 0 {
				return i
			}
		}
	}
	return 0
}
