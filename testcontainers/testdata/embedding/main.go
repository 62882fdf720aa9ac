// Command embedding runs the daemon with a hook of its own, which tags each commit.
package main

import (
	"context"
	"log"
	"os"
	"strconv"

	"go.uber.org/fx"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/ingest"
)

type fileCounter struct{}

func (fileCounter) Name() string { return "file-counter" }

func (fileCounter) PreCommit(_ context.Context, commit hooks.Commit) (hooks.Tags, error) {
	var added int
	for _, action := range commit.Actions {
		if action.Add != nil {
			added++
		}
	}
	return hooks.Tags{"addedFiles": strconv.Itoa(added)}, nil
}

func main() {
	c, err := config.Load(config.Sources{Getenv: os.Getenv})
	if err != nil {
		log.Fatal(err)
	}
	fx.New(fx.Supply(c), ingest.Module, ingest.ProvideHook(func() fileCounter { return fileCounter{} })).Run()
}
