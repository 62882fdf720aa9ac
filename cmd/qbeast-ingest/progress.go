package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// progress is a bar on a terminal. Elsewhere it shows only what is said.
// A failure to draw it is no reason to stop, so none is reported.
type progress struct {
	out     io.Writer
	visible bool
	bar     *progressbar.ProgressBar
}

func newProgress(out io.Writer, label string, total int64) *progress {
	file, ok := out.(*os.File)
	visible := ok && term.IsTerminal(int(file.Fd()))
	return &progress{out, visible, progressbar.NewOptions64(max(total, 1),
		progressbar.OptionSetWriter(out), progressbar.OptionSetVisibility(visible),
		progressbar.OptionSetDescription(label), progressbar.OptionSetWidth(30),
		progressbar.OptionThrottle(50*time.Millisecond), progressbar.OptionClearOnFinish(),
	)}
}

func (p *progress) set(done int64) { _ = p.bar.Set64(min(done, p.bar.GetMax64())) }

// activities shows a bar for each of a run of activities.
type activities struct {
	out io.Writer
	bar *progress
}

// set starts a new bar when nothing is done yet.
func (a *activities) set(activity string, done, total int64) {
	if done == 0 || a.bar == nil {
		a.close()
		a.bar = newProgress(a.out, activity, total)
	}
	a.bar.set(done)
}

func (a *activities) close() {
	if a.bar != nil {
		a.bar.close()
		a.bar = nil
	}
}

// say prints a line above the bar.
func (p *progress) say(format string, args ...any) {
	p.close()
	fmt.Fprintf(p.out, format+"\n", args...)
}

func (p *progress) close() {
	if p.visible {
		_ = p.bar.Clear()
	}
}
