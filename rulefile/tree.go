package rulefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	tagString = "!!str"
	tagNull   = "!!null"
	tagMerge  = "!!merge"

	wantRules = "want rules, or `flow: []` for none"
)

// parseTree turns a file into nodes that know their lines.
func parseTree(data []byte) (*yaml.Node, *Fault) {
	if len(data) > MaxSize {
		return nil, &Fault{Line: 1, Problem: fmt.Sprintf("the file is larger than %d MB", MaxSize>>20)}
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, &Fault{Line: 1, Problem: err.Error()}
	}
	if !utf8.Valid(data) || bytes.IndexByte(data, 0) >= 0 {
		at := bytes.IndexAny(data, "\x00\uFFFD") // the latter finds any invalid byte
		return nil, &Fault{Line: lineAt(data, at), Problem: "the text is not UTF-8, want the file saved as UTF-8"}
	}
	if problem := tooBulky(data); problem != "" {
		return nil, &Fault{Line: 1, Problem: problem}
	}
	// JSON is not quite YAML: its surrogate pairs and long keys are not allowed there.
	if json.Valid(data) {
		return jsonTree(data)
	}
	return yamlTree(data)
}

func lineAt(data []byte, offset int) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }

func yamlTree(data []byte) (*yaml.Node, *Fault) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, &Fault{Line: 1, Problem: "the file is empty, " + wantRules}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxFault(data, err)
		case isNull(document.Content[0]):
		case root != nil:
			return nil, &Fault{Line: document.Line, Problem: "a second document starts here, want all rules in one"}
		default:
			root = document.Content[0]
		}
	}
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Tag == tagNull }

// jsonTree reads JSON that is known to be valid.
func jsonTree(data []byte) (*yaml.Node, *Fault) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	open := []*yaml.Node{{}}
	for line, counted := 1, int64(0); ; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0].Content[0], nil
		} else if err != nil {
			return nil, &Fault{Line: line, Problem: err.Error()}
		}
		line += bytes.Count(data[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()
		if token == json.Delim('}') || token == json.Delim(']') {
			open = open[:len(open)-1]
			continue
		}
		n, parent := &yaml.Node{Kind: yaml.ScalarNode, Line: line}, open[len(open)-1]
		const listOfRules = 3 // under the file's mapping, under the holder of that
		parent.Content = append(parent.Content, n)
		if len(open) <= listOfRules && len(parent.Content) > MaxRules {
			return nil, &Fault{Line: line, Problem: tooManyRules()}
		}
		switch token := token.(type) {
		case json.Delim:
			n.Kind, n.Style, open = yaml.SequenceNode, yaml.FlowStyle, append(open, n)
			if token == '{' {
				n.Kind = yaml.MappingNode
			}
		case string:
			n.Tag, n.Style, n.Value = tagString, yaml.DoubleQuotedStyle, token
		case nil:
			n.Tag = tagNull
		default:
			n.Value = fmt.Sprint(token)
		}
	}
}
