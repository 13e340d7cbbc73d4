package source

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// readObject reads a line of JSON as a row of a sheet.
func (s *sheet) readObject(l line) error {
	row := Row{Number: int(l.number), Cells: s.cells[:0]}
	var members map[string]json.RawMessage
	if !startsObject(l.text) {
		row.Fault = errors.New("it is not a JSON object; put one on each line, with no list around them")
	} else if err := json.Unmarshal([]byte(l.text), &members); err != nil {
		row.Fault = fmt.Errorf("it is not valid JSON: %w", err)
	} else if !isText(l.text) {
		row.Fault = errEncoding
	}
	names := slices.Sorted(maps.Keys(members))
	for _, name := range names {
		if column := s.column(name); column != nil {
			s.addMember(&row, column, members[name])
		} else if !s.unread[name] && row.Fault == nil {
			row.Fault = s.leaveUnread(name, names)
		}
	}
	return s.emit(row)
}

func (s *sheet) addMember(row *Row, column *SheetColumn, value json.RawMessage) {
	var text string
	var entries []string
	switch isList := column.Kind == ListCell || column.Kind == PathsCell; {
	case string(value) == "null" && column.Kind <= IDCell:
	case string(value) == "null":
		row.Cells = append(row.Cells, Cell{column.Name, Null})
	case value[0] == '"' && json.Unmarshal(value, &text) == nil:
		s.add(row, column, strings.TrimSpace(text), false)
	case value[0] != '[' && value[0] != '{':
		s.add(row, column, string(value), true)
	case isList && json.Unmarshal(value, &entries) == nil:
		row.Cells = append(row.Cells, Cell{column.Name, cmp.Or(strings.Join(entries, "\n"), Null)})
	case isList:
		row.Fault = fmt.Errorf("%s must be a string or a list of strings", column.Name)
	default:
		row.Fault = fmt.Errorf("%s must be a string or a number", column.Name)
	}
}
