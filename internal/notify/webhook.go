package notify

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/permille/permille/internal/catalog"
)

const (
	webhookTime = 15 * time.Second
	maxURLBytes = 2048
)

func checkURL(address string, reach Reach) error {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || len(address) > maxURLBytes {
		return fmt.Errorf("a webhook's URL is http:// or https:// and a host, in at most %d bytes", maxURLBytes)
	} else if reach == Anywhere {
		return nil
	} else if literal, err := netip.ParseAddr(u.Hostname()); err == nil && !isPublic(literal) {
		return errNotPublic
	} else if u.Scheme != "https" {
		return errors.New("an advertiser's webhook must use https://")
	}
	return nil
}

// A proxy would dial for us, past the check, so only the operator's webhooks use one.
var transports = map[Reach]*http.Transport{
	Anywhere:   {DisableKeepAlives: true, Proxy: http.ProxyFromEnvironment},
	PublicOnly: {DisableKeepAlives: true, DialContext: (&net.Dialer{Control: dialOnlyPublic}).DialContext, MaxResponseHeaderBytes: 64 << 10},
}

func callWebhook(ctx context.Context, to catalog.Destination, reach Reach, message *Message) error {
	ctx, cancel := context.WithTimeout(ctx, webhookTime)
	defer cancel()
	body, err := json.Marshal(payloads[to.Kind](message))
	if err != nil {
		return Final(err)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.Address, bytes.NewReader(body))
	if err != nil {
		return Final(errors.New("the webhook's URL cannot be read"))
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "User-Agent": {"Permille"}, "Idempotency-Key": {message.ID}}
	// A redirect would hand the figures to an address that nobody chose, or drop them and look like success.
	client := http.Client{Transport: transports[reach], CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := client.Do(request)
	if errors.Is(err, errNotPublic) || reach == PublicOnly && errors.As(err, new(*net.DNSError)) {
		return errors.New("the webhook: its name does not lead to a public address") // and nobody learns which private names exist
	} else if err != nil {
		return fmt.Errorf("the webhook: %s", cmp.Or(networkCause(ctx, err), "the connection failed"))
	}
	defer response.Body.Close()
	return judge(to.Kind, response)
}

// judge quotes nothing of an answer, which may repeat the URL.
func judge(kind string, response *http.Response) error {
	status := response.StatusCode
	refusal := errors.New(strings.TrimSpace(fmt.Sprintf("the webhook answered %d %s", status, http.StatusText(status))))
	switch {
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout:
		return refusal
	case status >= http.StatusBadRequest:
		return Final(refusal)
	case status >= http.StatusMultipleChoices:
		return Final(fmt.Errorf("%w, and redirects are not followed", refusal))
	case kind != WeCom:
		return nil
	}
	var answer struct{ Errcode *int } // WeCom answers 200 whatever happens
	if json.NewDecoder(io.LimitReader(response.Body, 64<<10)).Decode(&answer) != nil || answer.Errcode == nil {
		return errors.New("the webhook did not answer as WeCom does")
	} else if *answer.Errcode != 0 {
		return fmt.Errorf("WeCom answered errcode %d", *answer.Errcode)
	}
	return nil
}
