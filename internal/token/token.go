// Package token seals a served ad into the text that a shop sends back with its impression and click.
//
// A token carries the ad, its price, its visitor and its time, so any node can bill it with no lookup,
// and its holder can neither read nor change them. It starts with the id of its events, in the clear.
package token

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/permille/permille/internal/catalog"
	"github.com/permille/permille/internal/event"
	"github.com/permille/permille/internal/wire"
)

// An event's id is its auction's, a dash and two digits of rank. It is also the cipher's nonce, so it must never repeat.
const (
	IDBytes        = chacha20poly1305.NonceSizeX
	AuctionIDBytes = IDBytes - len("-01")

	numberBytes = 4 // of the key that sealed it
)

// EventID returns the id of the events of an auction's winner, whose rank is from 1 to 99.
func EventID(auction string, rank int) string {
	return auction + string([]byte{'-', '0' + byte(rank/10), '0' + byte(rank%10)})
}

var (
	carried  = event.SetOf(event.User, event.Campaign, event.Item, event.Creative, event.Keyword, event.Query, event.Placement, event.Geo)
	encoding = base64.RawURLEncoding.Strict()

	// ErrInvalid is the only fault that Open tells of, so that it teaches a forger nothing.
	ErrInvalid = errors.New("the token was not issued here, was altered, or its key was revoked")
)

// NewKey returns the key that follows a catalog's.
func NewKey(cat *catalog.Catalog, now int64) *catalog.TokenKey {
	key := &catalog.TokenKey{Number: int64(len(cat.TokenKeys)) + 1, Secret: make([]byte, chacha20poly1305.KeySize), Created: now}
	_, _ = rand.Read(key.Secret) // it never fails
	return key
}

// Sealer makes tokens, on one goroutine at a time. Reuse it to spare allocations.
type Sealer struct {
	key         *catalog.TokenKey
	cipher      cipher.AEAD
	plain, text []byte
}

// Seal returns the token of a bid, under the catalog's newest key, which must exist.
func (s *Sealer) Seal(cat *catalog.Catalog, bid *event.Event) (_ string, err error) {
	if key := cat.TokenKeys[int64(len(cat.TokenKeys))]; key != s.key {
		if s.cipher, err = chacha20poly1305.NewX(key.Secret); err != nil {
			return "", err
		}
		s.key = key
	}
	s.text = append(s.text[:0], bid.Text[event.ID]...)
	s.plain = bid.Append(binary.BigEndian.AppendUint32(s.plain[:0], uint32(s.key.Number)), carried)
	s.plain = s.cipher.Seal(s.plain[:numberBytes], s.text, s.plain[numberBytes:], nil)
	s.text = encoding.AppendEncode(s.text, s.plain)
	return string(s.text), nil
}

// Open returns the bid that a token was made from, with no Origin.
func Open(cat *catalog.Catalog, token string) (bid event.Event, err error) {
	id := token[:min(len(token), IDBytes)]
	sealed, err := encoding.DecodeString(token[len(id):])
	if err != nil || len(sealed) < numberBytes {
		return bid, ErrInvalid
	}
	key := cat.TokenKeys[int64(binary.BigEndian.Uint32(sealed))]
	if key == nil || key.Secret == nil {
		return bid, ErrInvalid
	}
	opener, err := chacha20poly1305.NewX(key.Secret)
	if err != nil {
		return bid, err
	}
	sealed = sealed[numberBytes:]
	plain, err := opener.Open(sealed[:0], []byte(id), sealed, nil)
	if err != nil {
		return bid, ErrInvalid
	}
	reader := wire.NewReader(plain)
	bid.Read(reader)
	bid.Text[event.ID], bid.Text[event.RequestID] = id, id[:AuctionIDBytes]
	return bid, reader.Err()
}
