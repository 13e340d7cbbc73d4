package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/danielgtaylor/huma/v2"
	quickjson "github.com/segmentio/encoding/json"

	"github.com/permille/permille/client"
	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/fault"
	"github.com/permille/permille/internal/platform"
	"github.com/permille/permille/internal/topsort"
)

// shopPrefix starts the paths of Topsort's API, whose errors have their own shape.
const shopPrefix = "/v2/"

const (
	maxShopBytes = 4 << 20 // five auctions of 10,000 products
	maxBrackets  = 10_000  // which bounds the nesting too
)

var shopfront = []catalog.Role{catalog.RoleEvents, catalog.RolePublic}

func (s *server) addShopRoutes() {
	handleShop(s, s.operation("POST /v2/auctions", "run-auctions", "Choose the ads to show", shopfront), false,
		func(r *http.Request, caller platform.Caller, body *client.AuctionRequest) (*client.AuctionResults, error) {
			shopper, err := s.shopperOf(r, caller)
			if err != nil {
				return nil, err
			}
			results, err := s.platform.RunAuctions(r.Context(), caller, shopper, body)
			return &client.AuctionResults{Results: results}, err
		})

	handleShop(s, s.operation("POST /v2/events", "track", "Report what shoppers did; the answer comes once that is durable", shopfront), true,
		func(r *http.Request, caller platform.Caller, body *client.Tracked) (*struct{}, error) {
			shopper, err := s.shopperOf(r, caller)
			if err != nil {
				return nil, err
			}
			return nil, s.platform.Track(r.Context(), caller, shopper, body)
		})

	handleShop(s, s.operation("POST /v2/events/beta/link-users", "link-users", "Say that one visitor is another", senders), true,
		func(r *http.Request, caller platform.Caller, body *client.UserLink) (*struct{}, error) {
			return nil, s.platform.LinkUsers(r.Context(), caller, body)
		})

	handle(s, s.operation("POST /v1/token-keys", "rotate-token-key", "Seal auctions' tokens with a new key", adminOnly),
		func(ctx context.Context, caller platform.Caller, in *struct{ Body client.TokenKeyRequest }) (*client.TokenKey, error) {
			return s.platform.RotateTokenKey(ctx, caller, in.Body)
		})
}

// handleShop adds an operation with a plain handler, for speed. It answers 201, or 204 if Out is empty.
// A strict one refuses keys that it does not know.
func handleShop[In, Out any](s *server, op huma.Operation, strict bool, run func(*http.Request, platform.Caller, *In) (*Out, error)) {
	status, answer := http.StatusNoContent, &huma.Response{Description: "Done"}
	if reflect.TypeFor[Out]().Size() > 0 {
		status, answer.Content = http.StatusCreated, jsonContent[Out](s)
	}
	op.RequestBody = &huma.RequestBody{Required: true, Content: jsonContent[In](s)}
	op.Responses = map[string]*huma.Response{strconv.Itoa(status): answer, "default": {Description: "Error", Content: jsonContent[client.ShopError](s)}}
	s.huma.OpenAPI().AddOperation(&op)

	s.mux.HandleFunc(op.Method+" "+op.Path, func(w http.ResponseWriter, r *http.Request) {
		caller, in := callerOf(r.Context()), new(In)
		if request, ok := any(in).(*client.AuctionRequest); ok {
			request.Auctions = make([]client.Auction, 0, 1) // or the decoder makes room for ten, a quarter of an auction's garbage
		}
		var out *Out
		err := s.readJSON(w, r, caller, in, strict)
		if err == nil {
			out, err = run(r, caller, in)
		}
		switch {
		case err != nil:
			writeError(w, r, err)
		case out == nil:
			w.WriteHeader(status)
		default:
			writeJSON(w, status, out)
		}
	})
}

func (s *server) readJSON(w http.ResponseWriter, r *http.Request, caller platform.Caller, target any, strict bool) error {
	body, release, err := s.readBody(w, r, limitFor(caller, maxShopBytes))
	if err != nil {
		return err
	}
	defer release()
	switch {
	case len(bytes.TrimSpace(body)) == 0:
		return fault.New(topsort.EmptyRequest, "the body is empty")
	case !utf8.Valid(body):
		return fault.New(topsort.InvalidJSON, "the body is not UTF-8 text")
	case bytes.Count(body, []byte("["))+bytes.Count(body, []byte("{")) > maxBrackets:
		return fault.New(fault.TooLarge, "the body holds over %d objects and arrays", maxBrackets)
	case strict:
		err = decodeStrictly(body, target)
	case quickjson.Unmarshal(body, target) != nil:
		err = json.Unmarshal(body, target) // it words the fault better
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fault.New(topsort.BadRequest, "%s cannot be a JSON %.40s", cmp.Or(mismatch.Field, "the body"), mismatch.Value)
	} else if err != nil && json.Valid(body) {
		return fault.New(topsort.BadRequest, "%.200s", strings.TrimPrefix(err.Error(), "json: "))
	} else if err != nil {
		return fault.New(topsort.InvalidJSON, "the body is not JSON: %v", err)
	}
	return nil
}

func decodeStrictly(body []byte, target any) error {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(target); err != nil {
		return err
	} else if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("more follows its first value")
	}
	return nil
}

// shopCodes are the protocol's names for our own refusals.
var shopCodes = map[fault.Code]string{
	fault.Unauthorized: "invalid_api_key", fault.Forbidden: "invalid_api_key", fault.Busy: "too_many_requests",
	fault.Unavailable: "internal_server_error", fault.Internal: "internal_server_error",
}

func shopErrorFor(shown client.Error) client.ShopError {
	if _, ours := statuses[fault.Code(shown.Code)]; ours {
		shown.Code = cmp.Or(shopCodes[fault.Code(shown.Code)], string(topsort.BadRequest))
	}
	return client.ShopError{ErrCode: shown.Code, Message: shown.Message}
}

// allowPages lets any site's page call a path. No cookie opens anything here, so a page can do only what its key can.
// It reports whether it has answered a browser's preflight, which carries no key.
func allowPages(w http.ResponseWriter, r *http.Request) (answered bool) {
	if r.Header["Origin"] == nil {
		return false
	}
	header := w.Header()
	header["Access-Control-Allow-Origin"], header["Access-Control-Expose-Headers"] = []string{"*"}, []string{"Retry-After"}
	if r.Method != http.MethodOptions {
		return false
	}
	header.Set("Access-Control-Allow-Methods", http.MethodPost)
	header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Content-Encoding, X-UA, User-Agent, *")
	header.Set("Access-Control-Max-Age", "86400")
	w.WriteHeader(http.StatusNoContent)
	return true
}
