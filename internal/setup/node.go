package setup

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"

	"github.com/permille/permille/internal/fault"
)

// parse reads one document. JSON has a reader of its own, since YAML lacks some of its escapes.
func parse(name string, data []byte) (*yaml.Node, error) {
	if json.Valid(data) {
		return parseJSON(data), nil
	}
	var root, another yaml.Node
	parser := yaml.NewDecoder(bytes.NewReader(data))
	if err := parser.Decode(&root); errors.Is(err, io.EOF) {
		return nil, fault.New(fault.InvalidSetup, "%s is empty", name)
	} else if err != nil {
		return nil, syntaxError(name, data, err)
	}
	if err := parser.Decode(&another); !errors.Is(err, io.EOF) && (err != nil || !isNull(another.Content[0])) {
		return nil, fault.New(fault.InvalidSetup, "%s holds more than one YAML document; apply them one by one", name)
	}
	return root.Content[0], nil
}

// parseJSON needs valid JSON.
func parseJSON(data []byte) *yaml.Node {
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber()
	line, counted := 1, int64(0)
	var next func() *yaml.Node
	next = func() *yaml.Node {
		token, _ := tokens.Token()
		line += bytes.Count(data[counted:tokens.InputOffset()], []byte("\n"))
		counted = tokens.InputOffset()
		switch token := token.(type) {
		case nil:
			return null(line)
		case string:
			return scalar(token, line)
		case json.Delim:
			node := sequence(line)
			if token == '{' {
				node.Kind = yaml.MappingNode
			}
			for tokens.More() {
				node.Content = append(node.Content, next())
			}
			_, _ = tokens.Token()
			return node
		}
		return scalar(fmt.Sprint(token), line)
	}
	return next()
}

func scalar(text string, line int) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Value: text, Line: line}
}

func null(line int) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!null", Line: line} }

func sequence(line int, items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: items, Line: line}
}

func mapping(line int, pairs ...pair) *yaml.Node {
	node := &yaml.Node{Kind: yaml.MappingNode, Line: line}
	for _, p := range pairs {
		node.Content = append(node.Content, p.key, p.value)
	}
	return node
}

func entry(key string, value *yaml.Node) pair { return pair{scalar(key, value.Line), value} }

// scalarUnder returns the text under a key, if there is one.
func scalarUnder(pairs []pair, key string) string {
	for _, p := range pairs {
		if p.key.Value == key && !isNull(p.value) {
			return p.value.Value
		}
	}
	return ""
}

func names(pairs []pair, key string) bool {
	chosen, _ := partition(pairs, key)
	return chosen != nil
}
