package browsertest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// patience is for a loaded machine. Nothing waits for it to pass.
const patience = time.Minute

// watch records what the page must never do.
const watch = `window.troubles = [];
addEventListener("error", (e) => troubles.push(e.message ?? "cannot load " + e.target.outerHTML), true);
addEventListener("unhandledrejection", (e) => troubles.push(String(e.reason?.stack)));
addEventListener("securitypolicyviolation", (e) => troubles.push(e.violatedDirective));`

// tab is a browser with one page, which a test uses with a mouse and keys.
type tab struct {
	*testing.T
	ctx context.Context
}

func findChromium(t *testing.T) string {
	for _, name := range []string{
		cmp.Or(os.Getenv("WEIR_CHROMIUM"), "chromium"), "chromium-browser", "google-chrome",
		"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.Empty(t, os.Getenv("WEIR_NO_SKIP"), "Chromium is missing: run scripts/ensure-chromium.sh")
	t.Skip("Chromium is missing")
	return ""
}

// open serves a handler on loopback, and opens a path of it.
func open(t *testing.T, handler http.Handler, path string) tab {
	opts := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true))
	if os.Geteuid() == 0 {
		opts = append(opts, chromedp.NoSandbox) // it will not start otherwise
	}
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	ctx, cancel := context.WithTimeout(context.Background(), 5*patience)
	t.Cleanup(cancel)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, opts...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)

	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(1440, 1100))
	_, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: watch})
	require.NoError(t, err)
	b.do(chromedp.Navigate(server.URL + path))
	t.Cleanup(func() { assert.Empty(t, eval[[]string](b, "troubles")) })
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.Helper()
	require.NoError(b, chromedp.Do(b.ctx, steps...))
}

// script fills each %s with an argument as JSON.
func script(format string, args ...any) string {
	quoted := make([]any, len(args))
	for i, arg := range args {
		quoted[i], _ = json.Marshal(arg)
	}
	return fmt.Sprintf(format, quoted...)
}

func eval[T any](b tab, code string) T {
	b.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](code, chromedp.EvalAwaitPromise))
	require.NoError(b, err, code)
	return value
}

func (b tab) until(condition string) {
	b.Helper()
	for deadline := time.Now().Add(patience); !eval[bool](b, "!!("+condition+")"); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("never true: %s\nthe page says:\n%s", condition, eval[string](b, "document.body.innerText"))
		}
	}
}

func visible(selector, text string) string {
	return script(`[...document.querySelectorAll(%s)].find((e) => e.checkVisibility() && e.textContent.includes(%s))`, selector, text)
}

// see waits for a visible element that holds the text.
func (b tab) see(selector, text string) {
	b.Helper()
	b.until(visible(selector, text))
}

func (b tab) count(selector string) int {
	return eval[int](b, script("document.querySelectorAll(%s).length", selector))
}

func (b tab) box(selector, text string) (box struct{ X, Y, Width, Height float64 }) {
	b.Helper()
	b.see(selector, text)
	rect := eval[string](b, `{ const e = `+visible(selector, text)+`; e.scrollIntoView({block: "center"}); JSON.stringify(e.getBoundingClientRect()) }`)
	require.NoError(b, json.Unmarshal([]byte(rect), &box))
	return box
}

func (b tab) click(selector, text string) {
	b.Helper()
	box := b.box(selector, text)
	b.do(chromedp.MouseClickXY(box.X+box.Width/2, box.Y+box.Height/2))
}

// fill types over what a field holds.
func (b tab) fill(selector, text string) {
	b.Helper()
	b.click(selector, "")
	b.until("(document.activeElement.select(), true)")
	b.do(chromedp.KeyEvent(text))
}

func (b tab) chooseKind(value string) {
	const selector = "[name=kind]"
	b.Helper()
	b.see(selector, "")
	b.until(script(`Object.assign(document.querySelector(%s), {value: %s}).dispatchEvent(new Event("change"))`, selector, value))
}

// checkLayouts shows the page at each size in each theme, and keeps screenshots
// in the directory that WEIR_SHOTS names.
func (b tab) checkLayouts(name string) {
	b.Helper()
	for screen, size := range map[string][2]int64{"wall": {1920, 1080}, "laptop": {1366, 768}, "tablet": {820, 1180}, "phone": {375, 800}} {
		for theme, background := range map[string]string{"light": "rgb(243, 245, 248)", "dark": "rgb(12, 17, 23)"} {
			b.do(chromedp.EmulateViewport(size[0], size[1]))
			_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
				Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: theme}},
			})
			require.NoError(b, err)
			b.until(script("getComputedStyle(document.body).backgroundColor === %s", background))
			b.until(script("innerWidth === %s && document.documentElement.scrollWidth <= innerWidth", size[0]))
			if dir := os.Getenv("WEIR_SHOTS"); dir != "" {
				png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
				require.NoError(b, err)
				require.NoError(b, os.MkdirAll(dir, 0o755))
				require.NoError(b, os.WriteFile(filepath.Join(dir, name+"-"+screen+"-"+theme+".png"), png, 0o644))
			}
		}
	}
}
