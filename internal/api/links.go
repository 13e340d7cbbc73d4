package api

import (
	"bytes"
	"image"
	"image/color"
	"image/gif"
	"log/slog"
	"net/http"
	"strings"

	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/fault"
)

// linkPrefix starts the paths that a browser opens by itself. Their token stands in for a key.
const linkPrefix = "/t/"

func (s *server) addLinkRoutes() {
	var pixel bytes.Buffer
	_ = gif.Encode(&pixel, image.NewPaletted(image.Rect(0, 0, 1, 1), color.Palette{color.Transparent}), nil) // a buffer takes anything

	mux := http.NewServeMux()
	mux.HandleFunc("GET /t/click/{token}", s.redirect)
	mux.HandleFunc("GET /t/view/{token}", func(w http.ResponseWriter, r *http.Request) {
		if _, err := s.platform.Landing(tokenOf(r)); err != nil {
			writeError(w, r, err)
		} else if err := s.count(r, event.Impression); err != nil {
			writeError(w, r, err)
		} else {
			w.Header().Set("Content-Type", "image/gif")
			_, _ = w.Write(pixel.Bytes()) // it fails only if the caller has gone
		}
	})
	s.links = mux
}

// redirect goes only where the catalog says, whatever the link's query holds.
func (s *server) redirect(w http.ResponseWriter, r *http.Request) {
	landing, err := s.platform.Landing(tokenOf(r))
	if err == nil && landing == "" {
		err = fault.New(fault.NotFound, "this ad has no landing page: give its product or creative a url")
	} else if err == nil && speculative(r) {
		// Unless it is refused, a browser keeps a page that it fetched ahead, and does not come back when the shopper clicks.
		w.WriteHeader(http.StatusTooEarly)
		return
	}
	if err != nil {
		writeError(w, r, err)
		return
	}
	if err := s.count(r, event.Click); err != nil { // the shopper still gets there
		slog.Warn("a click could not be stored", "error", err)
	}
	w.Header().Set("Location", landing)
	w.WriteHeader(http.StatusFound)
}

func (s *server) count(r *http.Request, kind event.Type) error {
	if r.Method == http.MethodHead || speculative(r) {
		return nil
	}
	return s.platform.TrackToken(r.Context(), s.sender(r), kind, tokenOf(r), headerText(r.Referer()))
}

// speculative reports whether a browser is fetching ahead of its user.
func speculative(r *http.Request) bool {
	for _, header := range []string{"Sec-Purpose", "Purpose", "X-Purpose", "X-Moz"} {
		if purpose := strings.ToLower(r.Header.Get(header)); strings.Contains(purpose, "prefetch") || strings.Contains(purpose, "preview") {
			return true
		}
	}
	return false
}

// tokenOf drops what a mailer may add after an &, even to a link that has no query.
func tokenOf(r *http.Request) string {
	token, _, _ := strings.Cut(r.PathValue("token"), "&")
	return token
}
