package browsertest

import (
	"encoding/json"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weir-go/weir"
	"github.com/weir-go/weir/dashboard"
)

// sample is what an editor types for a field of some Go type, and the JSON of a rules
// file that this stands for.
func sample(t *testing.T, of reflect.Type, tag string) (typed, want string) {
	if of.Kind() == reflect.Pointer {
		of = of.Elem()
	}
	switch kind := of.Kind(); {
	case of == reflect.TypeFor[time.Duration]():
		return "90s", `"90s"`
	case kind == reflect.Bool:
		return "", "true"
	case kind == reflect.String:
		return "some text", `"some text"`
	case kind == reflect.Int, kind == reflect.Int64:
		return "7", "7"
	case kind == reflect.Float64:
		return "0.5", "0.5"
	case kind == reflect.Slice && of.Elem().Kind() == reflect.Int:
		return "401, 403", "[401, 403]"
	case kind == reflect.Slice && tag == "input":
		return "a, b", `["a", "b"]`
	case kind == reflect.Slice:
		return "a, b\nc", `["a, b", "c"]`
	case kind == reflect.Map && of.Elem().Kind() == reflect.Int:
		return "a=b = 1\nc = 2", `{"a=b": 1, "c": 2}`
	case kind == reflect.Map:
		return "p = a=b\np = \"\"\nq = c", `{"p": ["a=b", ""], "q": ["c"]}`
	}
	t.Fatalf("no sample for %v", of)
	return "", ""
}

// enter gives a control a value as an editor would. A select gets its last option.
const enter = `{
	const e = document.querySelector("#editor fieldset [name='" + %s + "']");
	if (e.type === "checkbox") e.checked = true;
	else e.value = e.options ? e.options[e.length - 1].value : %s;
	e.dispatchEvent(new Event("input"));
	e.value
}`

// enterResponse fills the controls of a refusal, and leaves one name for them in tags.
func enterResponse(t *testing.T, b tab, tags map[string]string) json.RawMessage {
	typed := map[string]string{"status": "402", "body": " <b>\n", "headers": "A: b: c\nD:", "allow_origins": "a\nb"}
	require.Len(t, typed, reflect.TypeFor[weir.Response]().NumField())
	for name, text := range typed {
		eval[string](b, script(enter, "refusal."+name, text))
		delete(tags, "refusal."+name)
	}
	tags["refusal"] = ""
	return []byte(`{"status": 402, "body": " <b>\n", "headers": {"A": "b: c", "D": ""}, "allow_origins": ["a", "b"]}`)
}

// A field that the form lacked would be dropped by an edit. Another test holds the
// schema to these same Go types.
func TestEveryFieldOfEveryKindHasAWorkingControl(t *testing.T) {
	t.Parallel()
	jsonName := func(f reflect.StructField) string { return strings.Split(f.Tag.Get("json"), ",")[0] }
	l := &link{Handler: dashboard.Handler(newGuard(t), dashboard.WithEdits())}
	b := open(t, l, "/#view=rules")
	for kind := range reflect.TypeFor[weir.Rules]().Fields() {
		if kind.Type.Kind() != reflect.Slice {
			continue
		}
		b.click("#add-rule", "")
		b.chooseKind(jsonName(kind))
		tags := eval[map[string]string](b, `Object.fromEntries([...document.querySelectorAll("fieldset [name]")].map((e) => [e.name, e.localName]))`)
		want := map[string]json.RawMessage{}
		for _, field := range reflect.VisibleFields(kind.Type.Elem()) {
			name := jsonName(field)
			if first := field.Tag.Get("continues"); first != "" {
				eval[string](b, script(enter, first, "a, b"))
				want[first] = []byte(`["a", "b"]`)
				continue
			}
			if name == "" || name == "-" {
				continue
			}
			if field.Type == reflect.TypeFor[*weir.Response]() {
				want[name] = enterResponse(t, b, tags)
				continue
			}
			require.Contains(t, tags, name, kind.Name)
			if tags[name] == "select" {
				want[name] = []byte(script("%s", eval[string](b, script(enter, name, ""))))
				continue
			}
			typed, value := sample(t, field.Type, tags[name])
			eval[string](b, script(enter, name, typed))
			want[name] = []byte(value)
		}
		assert.Len(t, tags, len(want), kind.Name)

		sent := make(chan []byte, 1)
		l.takeNextWrite(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // a short body fails the comparison
			sent <- body
			_, _ = io.WriteString(w, script(`{"summary": %s}`, "Took "+kind.Name))
		})
		b.click("#editor button", "Save")
		b.see("#toast", "Took "+kind.Name)
		assert.JSONEq(t, script(`{"kind": %s, "fields": %s}`, jsonName(kind), want), string(<-sent))
	}
}

func TestFormKeepsWhatIsTypedAndSaysWhatToDo(t *testing.T) {
	t.Parallel()
	guard := newGuard(t, weir.WithRules(weir.Hotspot("search", "user").TokenBucket(5, time.Second)))
	l := &link{Handler: dashboard.Handler(guard, dashboard.WithEdits())}
	b := open(t, l, "/#view=rules")
	b.click("#add-rule", "")
	assert.Equal(t, "flow", eval[string](b, `document.querySelector("[name=kind] option").value`))
	b.fill("[name=resource]", "search")
	b.fill("[name=limit]", "1,000")
	b.fill("[name=per]", "1s")
	b.click("[name=shadow]", "")
	b.chooseKind("breaker")
	b.chooseKind("hotspot")
	assert.Equal(t, []string{"", "exact"}, eval[[]string](b, `[...document.querySelector("[name=cluster]").options].map((o) => o.value)`))
	b.fill("[name=param]", "user")
	b.fill("[name=overrides]", "ann = 5\r\rbob: 6")
	b.click("#editor button", "Save")
	b.see("[name=limit] + .fault", `"1,000", want a plain number with no comma`)
	b.see("[name=overrides] + .fault", `line 3 is "bob: 6"`)
	b.checkLayouts("form")

	b.fill("[name=limit]", "1000")
	b.fill("[name=overrides]", "ann = 5")
	release := l.holdNextWrite()
	b.click("#editor button", "Save")
	b.click("#editor button", "Hide")
	release()
	b.see("[name=name] + .fault", "type a name for this one")

	b.fill("[name=name]", "second")
	release = l.holdNextWrite()
	b.click("#editor button", "Save")
	b.click("#editor button", "Hide")
	b.click("#add-rule", "")
	b.fill("[name=resource]", "the next one")
	release()
	b.see("#toast", "Added second. Saved as version 2")
	assert.Equal(t, "the next one", eval[string](b, `document.querySelector("#editor[open] [name=resource]").value`))
	want, err := weir.Collect(weir.Hotspot("search", "user").TokenBucket(1000, time.Second).Override("ann", 5).Shadow().Named("second"))
	require.NoError(t, err)
	got := guard.Source(weir.CodeSource).Rules().Hotspot[1]
	got.Algorithm = want.Hotspot[0].Algorithm // the form leaves out the default
	assert.Equal(t, want.Hotspot[0], got)
}
