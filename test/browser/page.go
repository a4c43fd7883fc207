package browser

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/input"
	"github.com/go-rod/rod/lib/proto"

	"github.com/violation-exporter/violation-exporter/test/internal/proc"
)

//go:embed flaws.js
var findFlaws string

// Page is one tab. Its methods wait for what they need, and fail the test if it does not come.
type Page struct {
	t   *testing.T
	rod *rod.Page

	mu     sync.Mutex
	faults []string
}

// Open shows a URL in a new, light, desktop-sized tab whose clock is in UTC. The test fails if a
// script throws, opens a dialog or breaks the Content-Security-Policy, or if the page asks another origin for anything.
func (b *Browser) Open(t *testing.T, url string) *Page {
	t.Helper()
	tab, err := b.rod.Page(proto.TargetCreateTarget{})
	p := &Page{t: t, rod: tab}
	p.must(err)
	origin := strings.Join(strings.SplitN(url, "/", 4)[:3], "/") + "/"
	go tab.EachEvent(
		func(e *proto.RuntimeExceptionThrown) {
			text := e.ExceptionDetails.Text
			if thrown := e.ExceptionDetails.Exception; thrown != nil {
				text += " " + thrown.Description
			}
			p.fault(text)
		},
		func(e *proto.PageJavascriptDialogOpening) { p.fault("a dialog: " + e.Message) },
		func(e *proto.LogEntryAdded) {
			if e.Entry.Level == proto.LogLogEntryLevelError && e.Entry.Source != proto.LogLogEntrySourceNetwork {
				p.fault(e.Entry.Text)
			}
		},
		func(e *proto.NetworkRequestWillBeSent) {
			if !strings.HasPrefix(e.Request.URL, origin) {
				p.fault("a request for " + e.Request.URL)
			}
		},
	)()
	t.Cleanup(func() {
		if err := p.patient().Close(); err != nil {
			t.Errorf("close the tab: %v", err)
		}
		if err := p.faulty(); err != nil {
			t.Error(err)
		}
	})
	p.must(proto.EmulationSetTimezoneOverride{TimezoneID: "UTC"}.Call(p.patient()))
	p.must(proto.EmulationSetFocusEmulationEnabled{Enabled: true}.Call(p.patient()))
	p.Look("light", 1280, 800)
	p.Go(url)
	return p
}

func (p *Page) patient() *rod.Page { return p.rod.Timeout(proc.Patience) }

func (p *Page) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *Page) fault(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, text)
}

func (p *Page) faulty() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.faults) > 0 {
		return fmt.Errorf("the browser reports:\n%s", strings.Join(p.faults, "\n"))
	}
	return nil
}

// Go enters a URL in the address bar.
func (p *Page) Go(url string) {
	p.t.Helper()
	p.must(p.patient().Navigate(url))
	p.must(p.patient().WaitLoad())
}

// Look sets the colour scheme, light or dark, and the size of the window.
func (p *Page) Look(scheme string, width, height int) {
	p.t.Helper()
	p.must(proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}.Call(p.patient()))
	p.must(p.patient().SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: height, DeviceScaleFactor: 1}))
}

// Eval returns the value of a JavaScript expression, as a string.
func (p *Page) Eval(expression string) string {
	p.t.Helper()
	result, err := p.patient().Eval("async () => String(await (" + expression + "))")
	p.must(err)
	return result.Value.Str()
}

func (p *Page) await(check func() error) {
	p.t.Helper()
	proc.Eventually(p.t, func() error {
		p.t.Helper()
		p.must(p.faulty())
		return check()
	})
}

// Until waits for a JavaScript expression to have a value.
func (p *Page) Until(expression, want string) {
	p.t.Helper()
	p.await(func() error {
		if got := p.Eval(expression); got != want {
			return fmt.Errorf("%s is %q, want %q", expression, got, want)
		}
		return nil
	})
}

// Texts returns what each element that a selector finds says now, with single spaces.
func (p *Page) Texts(selector string) []string {
	p.t.Helper()
	result, err := p.patient().Eval(`(selector) => [...document.querySelectorAll(selector)].map((e) => e.innerText ?? '')`, selector)
	p.must(err)
	var texts []string
	for _, text := range result.Value.Arr() {
		texts = append(texts, strings.Join(strings.Fields(text.Str()), " "))
	}
	return texts
}

// Shows waits until the elements that a selector finds say exactly these things.
func (p *Page) Shows(selector string, want ...string) {
	p.t.Helper()
	p.await(func() error {
		if got := p.Texts(selector); !slices.Equal(got, want) {
			return fmt.Errorf("%s shows %q, want %q", selector, got, want)
		}
		return nil
	})
}

// Mentions waits until an element that a selector finds contains a text.
func (p *Page) Mentions(selector, text string) {
	p.t.Helper()
	p.find(selector, text)
}

func (p *Page) find(selector, text string) (index int) {
	p.t.Helper()
	p.await(func() error {
		got := p.Texts(selector)
		index = slices.IndexFunc(got, func(s string) bool { return strings.Contains(s, text) })
		if index < 0 {
			return fmt.Errorf("%s shows %.2000q, without %q", selector, got, text)
		}
		return nil
	})
	return index
}

// middle scrolls to an element, and returns its middle, or null while something else is there.
const middle = `(selector, i) => {
	const element = document.querySelectorAll(selector)[i];
	element?.scrollIntoView({ block: 'nearest' });
	const box = element?.getClientRects()[0];
	const at = box && { x: box.x + box.width / 2, y: box.y + box.height / 2 };
	return at && element.contains(document.elementFromPoint(at.x, at.y)) ? at : null;
}`

// Point moves the mouse over the first element that a selector finds and that contains a text.
func (p *Page) Point(selector, text string) {
	p.t.Helper()
	p.await(func() error {
		result, err := p.patient().Eval(middle, selector, p.find(selector, text))
		p.must(err)
		if result.Value.Nil() {
			return fmt.Errorf("%s is covered or hidden", selector)
		}
		return p.rod.Mouse.MoveTo(proto.NewPoint(result.Value.Get("x").Num(), result.Value.Get("y").Num()))
	})
}

// Click is Point, and a click.
func (p *Page) Click(selector, text string) {
	p.t.Helper()
	p.Point(selector, text)
	p.must(p.rod.Mouse.Click(proto.InputMouseButtonLeft, 1))
}

// Download clicks an element, and returns the content of the file that the browser then saves under a name.
func (p *Page) Download(selector, name string) string {
	p.t.Helper()
	dir := p.t.TempDir()
	p.must(proto.BrowserSetDownloadBehavior{Behavior: proto.BrowserSetDownloadBehaviorBehaviorAllow, DownloadPath: dir}.Call(p.rod.Browser()))
	p.Click(selector, "")
	var content []byte
	p.await(func() (err error) {
		content, err = os.ReadFile(filepath.Join(dir, name))
		if err == nil && len(content) == 0 {
			return fmt.Errorf("%s is empty", name)
		}
		return err
	})
	return string(content)
}

// Press presses keys, one after another.
func (p *Page) Press(keys ...input.Key) {
	p.t.Helper()
	p.must(p.rod.Keyboard.Type(keys...))
}

// Type presses the keys of an ASCII text.
func (p *Page) Type(text string) {
	p.t.Helper()
	p.Press([]input.Key(text)...)
}

// Screenshot saves the window as NAME.png in the folder that SCREENSHOTS names, if it is set.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	dir := os.Getenv("SCREENSHOTS")
	if dir == "" {
		return
	}
	image, err := p.patient().Screenshot(false, nil)
	p.must(err)
	p.must(os.MkdirAll(dir, 0o755))
	p.must(os.WriteFile(filepath.Join(dir, name+".png"), image, 0o644))
}

// Fits checks, in the light, the dark and on a phone, that nothing sticks out of the window or is
// cut off by its card, and that all text has the contrast that WCAG AA asks for. It takes a Screenshot of each.
func (p *Page) Fits(name string) {
	p.t.Helper()
	for _, look := range []struct {
		name, scheme  string
		width, height int
	}{{"narrow", "light", 375, 1200}, {"dark", "dark", 900, 1000}, {"light", "light", 1280, 800}} {
		p.Look(look.scheme, look.width, look.height)
		p.Until("document.querySelector('main').ariaBusy", "false")
		p.Screenshot(name + "-" + look.name)
		if flaws := p.Eval(findFlaws); flaws != "" {
			p.t.Errorf("%s, %s:\n%s", name, look.name, flaws)
		}
	}
}
