package ingest

import (
	"reflect"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

// Reload reads the settings again, and gives each pipeline of the started
// daemon the staging settings of its name. Other changes need a restart. If the
// settings have a mistake, nothing changes. Either way, it logs what it did.
func (d *Daemon) Reload(sources config.Sources) error {
	next, err := config.Load(sources)
	for _, p := range d.pipelines {
		p.metrics.reloadFailed.Set(oneIf(err != nil))
	}
	if err != nil {
		d.logger.Error("the config was not reloaded, and the old settings stay", "error", err)
		return err
	}
	for _, p := range d.pipelines {
		i := slices.IndexFunc(next.Pipelines, func(settings config.Pipeline) bool { return settings.Name == p.settings.Name })
		if i < 0 {
			continue
		}
		staging := next.Pipelines[i].Staging
		p.policy.Set(wiring.Policy(d.config, next.Pipelines[i]))
		p.logger.Info("reloaded the staging settings", "size", staging.Size, "max_age", staging.MaxAge, "flush_interval", staging.FlushInterval)
		next.Pipelines[i].Staging = p.settings.Staging
	}
	if !reflect.DeepEqual(next, d.config) {
		d.logger.Warn("settings other than staging have changed, and take effect only after a restart")
	}
	return nil
}
