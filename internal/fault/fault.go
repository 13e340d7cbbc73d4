// Package fault gives each refusal a stable code and a message that is safe to show.
// Any other error is internal: it is logged, and callers see only its code.
package fault

import (
	"errors"
	"fmt"

	"github.com/agnivade/levenshtein"
)

// Code names a kind of refusal. Codes are part of the API and never change.
type Code string

// The codes, as docs/api.md lists them.
const (
	InvalidRequest    Code = "invalid_request"
	InvalidSetup      Code = "invalid_setup"
	InvalidFile       Code = "invalid_file"
	Unauthorized      Code = "unauthorized"
	Forbidden         Code = "forbidden"
	NotFound          Code = "not_found"
	MethodNotAllowed  Code = "method_not_allowed"
	Conflict          Code = "conflict"
	Ambiguous         Code = "ambiguous"
	InsufficientFunds Code = "insufficient_funds"
	NotAllowed        Code = "not_allowed"
	TooLarge          Code = "too_large"
	Busy              Code = "busy"
	Unavailable       Code = "unavailable"
	Internal          Code = "internal"
)

// Error is a refusal.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// New returns a refusal with a formatted message.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// CodeOf returns the code of the refusal in err's chain, or Internal.
func CodeOf(err error) Code {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return Internal
}

// Quote quotes a user's text for a message, cut short if it is long.
func Quote(text string) string {
	const most = 80
	if len(text) > most {
		return fmt.Sprintf("%.*q…", most, text)
	}
	return fmt.Sprintf("%q", text)
}

// Nearest returns the name that is spelled most like word.
func Nearest(word string, names []string) string {
	word = word[:min(len(word), 64)]
	nearest, least := "", 0
	for _, name := range names {
		// Of two that are as near, take the one of the word's length: letters are often swapped.
		distance := 2*levenshtein.ComputeDistance(word, name) + min(max(len(name)-len(word), len(word)-len(name)), 1)
		if nearest == "" || distance < least {
			nearest, least = name, distance
		}
	}
	return nearest
}

// Unknown words the message for a name that is not among the known ones.
func Unknown(kind, word string, names []string) string {
	if len(names) == 0 {
		return fmt.Sprintf("unknown %s %s; there are none yet", kind, Quote(word))
	}
	return fmt.Sprintf("unknown %s %s; the nearest is %q", kind, Quote(word), Nearest(word, names))
}
