package testcontainers

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

var screenshots = flag.String("screenshots", "", "directory for pictures of the status page")

// browser is a tab of Chromium. It speaks the DevTools protocol itself, since
// the libraries for that take longer to compile than these tests take to run.
type browser struct {
	tb                testing.TB
	requests, replies *os.File
	reader            *bufio.Reader
	session           string
	calls             int
}

type object = map[string]any

func startBrowser(tb testing.TB) *browser {
	tb.Helper()
	need(tb, "chromium")
	profile, err := os.MkdirTemp("", "chromium") //nolint:usetesting // TempDir fails the test if a child of the browser is still writing.
	check(tb, err)
	tb.Cleanup(func() { _ = os.RemoveAll(profile) })
	flags := []string{
		"--headless", "--disable-gpu", "--disable-background-networking", "--disable-component-update", "--user-data-dir=" + profile,
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--hide-scrollbars", "--remote-debugging-pipe",
	}
	if os.Geteuid() == 0 { // The sandbox cannot start as root, which is how containers run tests.
		flags = append(flags, "--no-sandbox")
	}
	b, cmd := &browser{tb: tb}, command(tb, nil, "chromium", flags...)
	cmd.ExtraFiles = make([]*os.File, 2)
	cmd.ExtraFiles[0], b.requests, err = os.Pipe()
	check(tb, err)
	b.replies, cmd.ExtraFiles[1], err = os.Pipe()
	check(tb, err)
	tb.Cleanup(func() {
		for _, end := range append(cmd.ExtraFiles, b.requests, b.replies) {
			end.Close()
		}
	})
	start(tb, cmd)
	b.reader = bufio.NewReader(b.replies)

	var tab struct{ TargetID, SessionID string }
	b.call("Target.createTarget", object{"url": "about:blank"}, &tab)
	b.call("Target.attachToTarget", object{"targetId": tab.TargetID, "flatten": true}, &tab)
	b.session = tab.SessionID
	return b
}

// call passes over the events that come before its reply. result may be nil.
func (b *browser) call(method string, params object, result any) {
	b.tb.Helper()
	b.calls++
	request, err := json.Marshal(object{"id": b.calls, "sessionId": b.session, "method": method, "params": params})
	check(b.tb, err)
	_, err = b.requests.Write(append(request, 0))
	check(b.tb, err)
	check(b.tb, b.replies.SetReadDeadline(time.Now().Add(patience)))
	var reply struct {
		ID            int
		Result, Error json.RawMessage
	}
	for reply.ID != b.calls {
		message, err := b.reader.ReadBytes(0)
		check(b.tb, err)
		check(b.tb, json.Unmarshal(message[:len(message)-1], &reply))
	}
	if reply.Error != nil {
		b.tb.Fatalf("%s: %s", method, reply.Error)
	} else if result != nil {
		check(b.tb, json.Unmarshal(reply.Result, result))
	}
}

// eval returns the value of some JavaScript as text, or what it threw.
func (b *browser) eval(script string) string {
	b.tb.Helper()
	var reply struct {
		Result struct {
			Value       any
			Description string
		}
	}
	b.call("Runtime.evaluate", object{"expression": script, "returnByValue": true}, &reply)
	if reply.Result.Value == nil {
		return reply.Result.Description
	}
	return fmt.Sprint(reply.Result.Value)
}

func (b *browser) open(url string) {
	b.tb.Helper()
	b.call("Page.navigate", object{"url": url}, nil)
	b.await("document.readyState", "complete")
}

// await returns once the value of some JavaScript has all the texts, with any run of white space as one space.
func (b *browser) await(script string, texts ...string) {
	b.tb.Helper()
	eventually(b.tb, func() error {
		value := strings.Join(strings.Fields(b.eval(script)), " ")
		for _, text := range texts {
			if !strings.Contains(value, text) {
				return fmt.Errorf("%s lacks %q: %s", script, text, value)
			}
		}
		return nil
	})
}

func (b *browser) pressEnter() {
	b.tb.Helper()
	for _, kind := range []string{"keyDown", "keyUp"} {
		b.call("Input.dispatchKeyEvent", object{"type": kind, "key": "Enter", "windowsVirtualKeyCode": 13}, nil)
	}
}

func (b *browser) resize(width, height int) {
	b.tb.Helper()
	b.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// photograph saves the whole page, if -screenshots asks for that.
func (b *browser) photograph(name string) {
	b.tb.Helper()
	if *screenshots != "" {
		var picture struct{ Data []byte }
		b.call("Page.captureScreenshot", object{"captureBeyondViewport": true}, &picture)
		writeFile(b.tb, *screenshots, name+".png", picture.Data)
	}
}
