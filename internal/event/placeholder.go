package event

import "strings"

// Placeholder reports whether an id is what software sends when it has none.
func Placeholder(id string) bool {
	if strings.TrimLeft(id, "0-:") == "" { // 0, the zero UUID, the zero MAC address
		return true
	}
	const longestWord = len("[object object]")
	if len(id) <= longestWord {
		var lower [longestWord]byte
		for i := range len(id) {
			if lower[i] = id[i]; id[i] >= 'A' && id[i] <= 'Z' {
				lower[i] += 'a' - 'A'
			}
		}
		switch string(lower[:len(id)]) {
		case "null", "(null)", "<null>", "nil", "<nil>", "none", "undefined", "unknown", "nan", "n/a", "#n/a",
			`\n`, "-1", "true", "false", "(not set)", "anonymous", "[object object]":
			return true
		}
		return false
	}
	for _, digest := range digestsOfNothing {
		if len(id) == len(digest) && strings.EqualFold(id, digest) {
			return true
		}
	}
	return false
}

// HasPlaceholder reports whether a stamped event has a placeholder where its visitor would be, or a link as its other end.
func (e *Event) HasPlaceholder() bool {
	for _, field := range VisitorFields {
		if field == e.VisitorField {
			break
		} else if e.Text[field] != "" {
			return true
		}
	}
	return e.Type == Link && e.Text[To] != "" && Placeholder(e.Text[To])
}

// digestsOfNothing are the MD5 and SHA-256 of the empty string and of the zero UUID.
var digestsOfNothing = [...]string{
	"d41d8cd98f00b204e9800998ecf8427e",
	"9f89c84a559f573636a47ff8daed0d33",
	"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
	"12b9377cbe7e5c94e8a70d9d23929523d14afa954793130f8a3959c7b849aca8",
}
