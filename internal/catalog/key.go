package catalog

import (
	"crypto/sha256"
	"encoding/hex"
)

// Role is what a key may do.
type Role string

// The roles.
const (
	RoleAdmin      Role = "admin"
	RoleFinance    Role = "finance"
	RoleEvents     Role = "events"
	RolePublic     Role = "public"
	RoleExchange   Role = "exchange"
	RoleAdvertiser Role = "advertiser"
)

// Roles lists every Role.
var Roles = []Role{RoleAdmin, RoleFinance, RoleEvents, RolePublic, RoleExchange, RoleAdvertiser}

// Key is an API key. The secret itself is never stored.
type Key struct {
	ID         string `json:"id"`
	Digest     string `json:"digest"`
	Role       Role   `json:"role"`
	Advertiser string `json:"advertiser,omitempty"`
	Name       string `json:"name,omitempty"`
	Created    int64  `json:"created"`
	Revoked    bool   `json:"revoked,omitempty"`
}

// Digest hashes a secret. Secrets are long and random, so a slow hash would add nothing.
func Digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// TokenKey seals and opens auctions' tokens. The one with the highest number seals.
type TokenKey struct {
	Number  int64  `json:"number"`
	Secret  []byte `json:"secret,omitempty"` // none once it is revoked
	Created int64  `json:"created"`
}
