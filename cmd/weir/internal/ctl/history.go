package ctl

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weir-go/weir/cluster"
	"github.com/weir-go/weir/internal/action"
)

// entry is an edit of the rules, which has a Version, or an action.
type entry struct {
	Time    time.Time            `json:"time"`
	Author  string               `json:"author,omitempty"`
	Text    string               `json:"text"`
	Note    string               `json:"note,omitempty"`
	Version int64                `json:"version,omitempty"`
	Changes []action.FieldChange `json:"changes,omitempty"`
	Rules   change               `json:"rules,omitzero"`
}

// History prints the last edits and actions, newest first.
func (c Client) History(ctx context.Context, most int) error {
	entries, err := c.entries(ctx)
	if err != nil {
		return err
	}
	entries = entries[:min(len(entries), most)]
	for i, e := range entries {
		if e.Version == 0 {
			continue
		}
		// The oldest revision that is kept has none to be compared with.
		entries[i].Rules, _, err = fetch[change](ctx, c, get("api/revision", url.Values{"number": {strconv.FormatInt(e.Version, 10)}}))
		if err != nil {
			fmt.Fprintf(c.Err, "warning: the changes of version %d are not known: %v\n", e.Version, err)
		}
	}
	if c.JSON {
		return json.NewEncoder(c.Out).Encode(entries)
	}
	t := newTable(c.Out)
	for _, e := range entries {
		t.line("%s  %s  %s", when(e.Time), cmp.Or(e.Author, "-"), strings.TrimSuffix(e.Text+": "+e.Note, ": "))
		t.changes(e.Changes)
		e.Rules.write(t)
	}
	return t.Flush()
}

func (c Client) entries(ctx context.Context) ([]entry, error) {
	rules, _, err := fetch[struct{ History []cluster.Revision }](ctx, c, get("api/rules", url.Values{"limit": {"0"}}))
	if err != nil {
		return nil, err
	}
	actions, _, err := fetch[actionList](ctx, c, get("api/actions", nil))
	entries := []entry{}
	for _, r := range rules.History {
		entries = append(entries, entry{Time: r.Saved, Author: r.Author, Text: fmt.Sprint("Version ", r.Version.Number), Note: r.Note, Version: r.Version.Number})
	}
	for _, r := range actions.History {
		entries = append(entries, entry{Time: r.Time, Author: r.Author, Text: r.Text, Note: r.Note, Changes: r.Changes})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return b.Time.Compare(a.Time) })
	return entries, err
}
