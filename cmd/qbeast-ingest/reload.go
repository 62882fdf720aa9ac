package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// configPoll is how often the config file is looked at. Polling also sees a ConfigMap's links being swapped.
const configPoll = 500 * time.Millisecond

// configWatch notices SIGHUP, and changes to the config file.
type configWatch struct {
	path    string
	loaded  fileStamp
	hangups chan os.Signal
}

type fileStamp struct{ size, modified int64 }

// watchConfig comes before the file is first read, so that no change is missed. path may be "".
func watchConfig(path string) *configWatch {
	w := &configWatch{path: path, hangups: make(chan os.Signal, 1)}
	w.loaded = w.stamp()
	signal.Notify(w.hangups, syscall.SIGHUP)
	return w
}

func (w *configWatch) close() { signal.Stop(w.hangups) }

// stamp is zero for what cannot be read twice, such as a pipe.
func (w *configWatch) stamp() fileStamp {
	info, err := os.Stat(w.path)
	if err != nil || !info.Mode().IsRegular() {
		return fileStamp{}
	}
	return fileStamp{info.Size(), info.ModTime().UnixNano()}
}

// run calls reload for each signal or change, until ctx ends.
func (w *configWatch) run(ctx context.Context, reload func()) {
	for seen, tick := w.loaded, time.Tick(configPoll); ; {
		select {
		case <-ctx.Done():
			return
		case <-w.hangups:
		case <-tick:
			// A file that is still changing may be half written, and valid all the same.
			before := seen
			seen = w.stamp()
			if seen != before || seen == w.loaded {
				continue
			}
		}
		w.loaded = w.stamp()
		reload()
	}
}
