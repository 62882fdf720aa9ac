package testcontainers

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// daemon is a running qbeast-ingest that logs JSON.
type daemon struct {
	*process
	// url is where it serves HTTP.
	url string
}

// entry is a line of a daemon's log.
type entry struct {
	Level, Msg, Address, Kind string
	Took                      time.Duration
}

func startDaemon(tb testing.TB, cmd *exec.Cmd) *daemon {
	tb.Helper()
	d := &daemon{process: start(tb, cmd)}
	d.url = "http://" + d.awaitEntry("serving metrics and health").Address
	return d
}

func (d *daemon) entries(message string) (found []entry) {
	for line := range strings.Lines(d.log()) {
		var e entry
		if json.Unmarshal([]byte(line), &e) == nil && e.Msg == message { // The last line may be half written.
			found = append(found, e)
		}
	}
	return found
}

func (d *daemon) awaitEntry(message string) entry {
	d.tb.Helper()
	eventually(d.tb, func() error {
		if d.mustRun(); d.entries(message) == nil {
			return fmt.Errorf("the daemon has not logged %q", message)
		}
		return nil
	})
	return d.entries(message)[0]
}
