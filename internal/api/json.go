package api

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/permille/permille/internal/fault"
)

var strictJSON = huma.Format{Marshal: huma.DefaultJSONFormat.Marshal, Unmarshal: unmarshalStrictly}

// unmarshalStrictly refuses a body that names a member twice. encoding/json would take the last of two
// amounts, in any letter case, where the sender's own checks may have read the first.
func unmarshalStrictly(body []byte, into any) error {
	if err := json.Unmarshal(body, into); err != nil {
		return err
	}
	decoder, seen := json.NewDecoder(bytes.NewReader(body)), map[string]bool{}
	if start, _ := decoder.Token(); start != json.Delim('{') { // the body is valid, so no token fails
		return nil
	}
	for decoder.More() {
		token, _ := decoder.Token()
		name := token.(string)
		if seen[strings.ToLower(name)] {
			return fmt.Errorf("the member %s is given twice", fault.Quote(name))
		}
		seen[strings.ToLower(name)] = true
		if err := decoder.Decode(new(json.RawMessage)); err != nil {
			return err
		}
	}
	return nil
}
