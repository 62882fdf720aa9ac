package ingest

import (
	"reflect"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/config"
)

// Reload reads the settings again, and gives each pipeline of the started
// daemon the staging settings of its name. Other changes need a restart. If the
// settings have a mistake, nothing changes. Either way, it logs what it did.
func (d *Daemon) Reload(sources config.Sources) error {
	next, err := config.Load(sources)
	for _, s := range d.supervisors {
		s.metrics.reloadFailed.Set(oneIf(err != nil))
	}
	if err != nil {
		d.logger.Error("the config was not reloaded, and the old settings stay", "error", err)
		return err
	}
	for _, s := range d.supervisors {
		i := slices.IndexFunc(next.Pipelines, func(settings config.Pipeline) bool { return settings.Name == s.settings.Name })
		if i < 0 {
			continue
		}
		staging := next.Pipelines[i].Staging
		s.setStaging(staging)
		d.logger.Info("reloaded the staging settings", "pipeline", s.settings.Name, "size", staging.Size, "max_age", staging.MaxAge, "flush_interval", staging.FlushInterval)
		next.Pipelines[i].Staging = s.settings.Staging
	}
	next.UntilCaughtUp = d.config.UntilCaughtUp
	if !reflect.DeepEqual(next, d.config) {
		d.logger.Warn("settings other than staging have changed, and take effect only after a restart")
	}
	return nil
}
