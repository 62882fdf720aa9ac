package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"time"
)

// Command returns a hook that runs a program, with no shell. The program reads
// a [Commit] on standard input, may print [Tags] as JSON, and exits with 0 to allow the commit.
func Command(name, program string, args ...string) Hook { return command{name, program, args} }

type command struct {
	name, program string
	args          []string
}

func (c command) Name() string { return c.name }

func (c command) PreCommit(ctx context.Context, commit Commit) (Tags, error) {
	input, err := json.Marshal(commit)
	if err != nil {
		return nil, err
	}
	var stdout, stderr reply
	cmd := exec.CommandContext(ctx, c.program, c.args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(input, '\n')), &stdout, &stderr
	cmd.WaitDelay = time.Second // A child of the program may keep its output open.
	if err := cmd.Run(); err != nil {
		return nil, fmt.Errorf("%w%s", err, stderr.excerpt())
	}
	return stdout.tags()
}
