package ctl

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/action"
	"github.com/weir-go/weir/internal/words"
	"github.com/weir-go/weir/rulefile"
)

// change is what one set of rules does differently from another.
type change struct {
	Differences []difference `json:"differences"`
	Count       int          `json:"count"`
}

type difference struct {
	Name   string               `json:"name"`
	From   string               `json:"from,omitempty"`
	To     string               `json:"to,omitempty"`
	Fields []action.FieldChange `json:"fields"`
	More   int                  `json:"more,omitempty"`
}

type preview struct {
	Base cluster.Version `json:"base"`
	change
}

func (c change) write(t *table) {
	for _, d := range c.Differences {
		switch {
		case d.From == "":
			t.line("  Add %s", d.Name)
		case d.To == "":
			t.line("  Delete %s", d.Name)
		default:
			t.line("  Change %s", d.Name)
		}
		t.changes(d.Fields)
		if d.More > 0 {
			t.line("    and %s", words.Count(d.More, "more change"))
		}
	}
	if more := c.Count - len(c.Differences); more > 0 {
		t.line("  and %s", words.Count(more, "more rule"))
	}
}

// ListRules prints the name of each rule from any source, and what it does.
func (c Client) ListRules(ctx context.Context, search string) error {
	type list struct {
		Rules   []struct{ Name, Source, Effect string }
		Matched int
	}
	_, err := show(ctx, c, get("api/rules", url.Values{"search": {search}, "limit": {"1000"}}), func(t *table, l list) {
		t.row("RULE", "FROM", "EFFECT")
		for _, r := range l.Rules {
			t.row(r.Name, r.Source, r.Effect)
		}
		if more := l.Matched - len(l.Rules); more > 0 {
			t.line("and %s", words.Count(more, "more rule"))
		}
	})
	return err
}

// GetRules prints the fleet's rules as a rules file, secrets included.
func (c Client) GetRules(ctx context.Context) error {
	text, err := c.send(ctx, get("rules", nil))
	if err != nil {
		return err
	}
	rules, err := rulefile.Parse(text)
	if err == nil && c.JSON {
		text, err = rulefile.JSON(rules)
	}
	if err == nil {
		_, err = c.Out.Write(text)
	}
	return err
}

func compare(file []byte) call { return call{method: http.MethodPost, path: "api/diff", body: file} }

// DiffRules prints what a rules file would change, and reports whether it would.
func (c Client) DiffRules(ctx context.Context, file []byte) (differs bool, err error) {
	p, err := show(ctx, c, compare(file), func(t *table, p preview) {
		t.line("Against version %d, this changes %s.", p.Base.Number, words.Count(p.Count, "rule"))
		p.write(t)
	})
	return p.Count > 0, err
}

// PutRules makes a rules file the fleet's rules, and prints what that changed. It saves
// nothing if nothing differs, or if the rules are not at base, unless that is nil.
func (c Client) PutRules(ctx context.Context, file []byte, base *int64) error {
	p, _, err := fetch[preview](ctx, c, compare(file))
	if err != nil {
		return err
	}
	if base != nil && *base != p.Base.Number {
		return fmt.Errorf("the rules are at version %d, want %d: nothing was saved", p.Base.Number, *base)
	}
	result := struct {
		Version cluster.Version `json:"version"`
		preview
	}{p.Base, p}
	if p.Count > 0 {
		put := call{http.MethodPut, "rules", url.Values{"note": {c.Note}}, file, fmt.Sprintf(`"%d-%s"`, p.Base.Number, p.Base.ID)}
		result.Version, _, err = fetch[cluster.Version](ctx, c, put)
		if err != nil {
			return err
		}
	}
	if c.JSON {
		return json.NewEncoder(c.Out).Encode(result)
	}
	t := newTable(c.Out)
	t.line("Changed %s. The rules are at version %d.", words.Count(p.Count, "rule"), result.Version.Number)
	p.write(t)
	return t.Flush()
}
