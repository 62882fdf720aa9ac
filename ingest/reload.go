package ingest

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/config"
	"github.com/qbeast-ingest/qbeast-ingest/internal/wiring"
)

// Reload reads the settings again, and brings the started daemon's pipelines in line with them: it adds, removes, pauses
// and restarts only those that differ. New staging settings need no restart, and are all that a run until caught up takes.
// If the settings have a mistake, nothing changes. Either way, it logs what it did, and no value but those of staging.
//
// It returns once the pipelines that end have committed what they hold.
func (d *Daemon) Reload(sources config.Sources) error {
	d.reloading.Lock()
	defer d.reloading.Unlock()
	select {
	case <-d.stopping:
		return errors.New("the daemon is stopping")
	default:
	}
	var next plan
	wanted, err := config.Load(sources)
	if err == nil {
		next, err = d.plan(d.applicable(wanted))
	}
	for _, s := range d.supervisors.get() {
		s.metrics.reloadFailed.Set(oneIf(err != nil))
	}
	if err != nil {
		d.failedReload.set(time.Now())
		d.logger.Error("the config was not reloaded, and the old settings stay", "error", err)
		return err
	}
	d.failedReload.set(time.Time{})
	d.isReloaded.Store(true)
	d.announce(next, wanted)
	d.config = next.config
	d.apply(next)
	d.logger.Info("reloaded the config", "pipelines", len(next.supervisors), "changed", len(next.steps))
	return nil
}

// applicable returns as much of wanted as can take effect in this process.
func (d *Daemon) applicable(wanted config.Config) config.Config {
	now := d.config
	if !now.UntilCaughtUp {
		wanted.Listen, wanted.Profiling, wanted.Log, wanted.MemoryLimit, wanted.KeyCache = now.Listen, now.Profiling, now.Log, now.MemoryLimit, now.KeyCache
		wanted.UntilCaughtUp, wanted.Until = false, ""
		return wanted
	}
	now.Pipelines = slices.Clone(now.Pipelines)
	for i, p := range now.Pipelines {
		if other, ok := pipelineNamed(wanted, p.Name); ok {
			now.Pipelines[i].Staging = other.Staging
		}
	}
	return now
}

func pipelineNamed(c config.Config, name string) (config.Pipeline, bool) {
	if i := slices.IndexFunc(c.Pipelines, func(p config.Pipeline) bool { return p.Name == name }); i >= 0 {
		return c.Pipelines[i], true
	}
	return config.Pipeline{}, false
}

// plan leads from the pipelines that run to those of a config. Making one changes nothing, and applying it cannot fail.
type plan struct {
	config      config.Config
	supervisors []*supervisor
	steps       []step
}

// step is what becomes of one pipeline. from is nil if it is added, and to if it is removed. They are the same if it only gets new staging settings.
type step struct {
	from, to *supervisor
	keys     []string
}

func (d *Daemon) plan(c config.Config) (plan, error) {
	if err := c.Validate(); err != nil {
		return plan{}, err
	}
	brokers, err := wiring.Kafka(c, wiring.Health(c, d.logger)) // This shows a mistake in their settings now.
	if err != nil {
		return plan{}, err
	}
	brokers.Close()

	next, shared, running := plan{config: c}, c.ChangedKeys(d.config), d.supervisors.get()
	for _, old := range running {
		if _, stays := pipelineNamed(c, old.settings.Name); !stays {
			next.steps = append(next.steps, step{from: old})
		}
	}
	for _, settings := range c.Pipelines {
		var s step
		if i := slices.IndexFunc(running, func(old *supervisor) bool { return old.settings.Name == settings.Name }); i >= 0 {
			s = step{running[i], running[i], slices.Concat(shared, settings.ChangedKeys(running[i].current()))}
		}
		if s.from == nil {
			s.to, err = newSupervisor(c, settings, d.env, newMetrics(settings.Name))
		} else if slices.ContainsFunc(s.keys, func(key string) bool { return !strings.HasPrefix(key, "staging.") }) {
			s.to, err = newSupervisor(c, settings, d.env, s.from.metrics)
		}
		if err == nil && s.from != nil && len(c.Pipelines) > len(running) {
			err = s.from.checkRoom(c, settings)
		}
		if err != nil && len(c.Pipelines) > 1 {
			return plan{}, fmt.Errorf("pipeline %q: %w", settings.Name, err)
		} else if err != nil {
			return plan{}, err
		}
		next.supervisors = append(next.supervisors, s.to)
		if s.from == nil || len(s.keys) > 0 {
			next.steps = append(next.steps, s)
		}
	}
	return next, nil
}

// announce logs what a plan is about to do, and what it leaves undone of the wanted config.
func (d *Daemon) announce(next plan, wanted config.Config) {
	for _, s := range next.steps {
		switch keys := strings.Join(s.keys, ","); {
		case s.from == nil:
			d.logger.Info("adding a pipeline", "pipeline", s.to.settings.Name)
		case s.to == nil:
			d.logger.Info("removing a pipeline; its table stays", "pipeline", s.from.settings.Name)
		case s.from == s.to:
			settings, _ := pipelineNamed(next.config, s.to.settings.Name)
			d.logger.Info("reloaded the staging settings", "pipeline", settings.Name, "keys", keys,
				"size", settings.Staging.Size, "max_percent", settings.Staging.MaxPercent, "max_age", settings.Staging.MaxAge, "flush_interval", settings.Staging.FlushInterval)
		default:
			d.logger.Info("applying new settings to a pipeline", "pipeline", s.to.settings.Name, "keys", keys)
		}
	}
	wanted.UntilCaughtUp = wanted.UntilCaughtUp || wanted.Until != ""
	left := wanted.ChangedKeys(next.config)
	if !slices.EqualFunc(wanted.Pipelines, next.config.Pipelines, func(a, b config.Pipeline) bool { return len(a.ChangedKeys(b)) == 0 }) {
		left = append(left, "pipelines")
	}
	if len(left) > 0 {
		d.logger.Warn("some keys have changed that take effect only after a restart", "keys", strings.Join(left, ","))
	}
}

// apply ends pipelines before it starts any, so that a successor finds their last commits in the table.
func (d *Daemon) apply(next plan) {
	var retiring sync.WaitGroup
	for _, s := range next.steps {
		if s.from != nil && s.from != s.to {
			retiring.Go(s.from.retire)
		}
	}
	retiring.Wait()
	d.supervisors.set(next.supervisors)
	for _, s := range next.steps {
		switch {
		case s.to == nil:
			d.registry.Unregister(s.from.metrics)
		case s.from == s.to:
			settings, _ := pipelineNamed(next.config, s.to.settings.Name)
			s.to.setStaging(settings.Staging)
		case s.from == nil:
			d.registry.MustRegister(s.to.metrics)
			fallthrough
		default:
			d.launch(s.to)
		}
	}
}
