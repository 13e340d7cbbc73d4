package api

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"
	quickjson "github.com/segmentio/encoding/json"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/fault"
)

var statuses = map[fault.Code]int{
	fault.InvalidRequest:    http.StatusBadRequest,
	fault.InvalidSetup:      http.StatusUnprocessableEntity,
	fault.InvalidFile:       http.StatusUnprocessableEntity,
	fault.Unauthorized:      http.StatusUnauthorized,
	fault.Forbidden:         http.StatusForbidden,
	fault.NotFound:          http.StatusNotFound,
	fault.MethodNotAllowed:  http.StatusMethodNotAllowed,
	fault.Conflict:          http.StatusConflict,
	fault.Ambiguous:         http.StatusConflict,
	fault.InsufficientFunds: http.StatusUnprocessableEntity,
	fault.NotAllowed:        http.StatusUnprocessableEntity,
	fault.TooLarge:          http.StatusRequestEntityTooLarge,
	fault.Busy:              http.StatusTooManyRequests,
	fault.Unavailable:       http.StatusServiceUnavailable,
	fault.Internal:          http.StatusInternalServerError,
}

// refusal is the one shape of an error, for huma and for our own handlers.
type refusal struct {
	Body client.Error `json:"error"`
}

func (r *refusal) Error() string  { return r.Body.Error() }
func (r *refusal) GetStatus() int { return r.Body.Status }

func (r *refusal) GetHeaders() http.Header {
	if r.Body.Status == http.StatusTooManyRequests || r.Body.Status == http.StatusServiceUnavailable {
		return http.Header{"Retry-After": {"1"}}
	}
	return nil
}

// errorFor shows a fault's own message, and logs whatever lies behind it.
func errorFor(err error) *refusal {
	shown, known := errors.AsType[*fault.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		shown = fault.New(fault.Unavailable, "the request was cancelled")
	case !known:
		slog.Error("a request failed", "error", err)
		shown = fault.New(fault.Internal, "something went wrong; the server's log has the cause")
	case shown.Code == fault.Unavailable:
		slog.Error("a request failed", "error", err)
	}
	return &refusal{client.Error{Code: string(shown.Code), Message: shown.Message, Status: cmp.Or(statuses[shown.Code], http.StatusBadRequest)}}
}

// huma has only this package-wide hook for the shape of its own refusals.
func init() {
	huma.NewError = func(status int, message string, causes ...error) huma.StatusError {
		var details []string
		for _, cause := range causes {
			if detail, ok := errors.AsType[*huma.ErrorDetail](cause); ok {
				details = append(details, strings.TrimPrefix(detail.Location+": "+reword(detail.Message), ": "))
			} else if cause != nil {
				details = append(details, cause.Error())
			}
		}
		if details != nil {
			message = strings.Join(details, "; ")
		}
		switch {
		case status == http.StatusUnsupportedMediaType:
			message = "send the body as JSON, with the header Content-Type: application/json"
		case status == http.StatusRequestEntityTooLarge:
			return errorFor(fault.New(fault.TooLarge, "%s", message))
		case status >= http.StatusInternalServerError:
			return errorFor(errors.New(message))
		}
		return errorFor(fault.New(fault.InvalidRequest, "%s", message))
	}
}

// reword says what to send where huma speaks of schemas. Only an amount has a choice of them.
func reword(message string) string {
	if message == validation.MsgExpectedMatchExactlyOneSchema {
		return `expected an amount, as a string or a number, such as "12.50"`
	}
	return message
}

// Decline answers that the request must go elsewhere.
func Decline(w http.ResponseWriter, r *http.Request, message string) {
	writeError(w, r, fault.New(fault.NotFound, "%s", message))
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	shown := errorFor(err)
	for name, values := range shown.GetHeaders() {
		w.Header()[name] = values
	}
	if strings.HasPrefix(r.URL.Path, shopPrefix) {
		writeJSON(w, shown.GetStatus(), shopErrorFor(shown.Body))
		return
	}
	writeJSON(w, shown.GetStatus(), shown)
}

var jsonType = []string{"application/json"}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header()["Content-Type"] = jsonType
	w.WriteHeader(status)
	_ = quickjson.NewEncoder(w).Encode(body) // it fails only if the caller has gone
}
