package ingest

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/qbeast-ingest/qbeast-ingest/hooks"
	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/buffer"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/change"
	"github.com/qbeast-ingest/qbeast-ingest/staging"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

func newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// metrics are those of one pipeline's name, and outlast a change of its settings. Every series exists from the start.
type metrics struct {
	rows, letters, markers, tombstones, filtered, gaps, allLetters, ignored, untyped, expired, rescued, written prometheus.Counter
	inserts, updates, deletes, ignoredChanges, unavailable, deleteEvents, notices                               prometheus.Counter
	commits, bytes, hookFailures                                                                                *prometheus.CounterVec
	conflicts, failures                                                                                         prometheus.Counter
	commitSeconds, indexSeconds, hookSeconds                                                                    prometheus.Histogram
	lastCommit, reloadFailed                                                                                    prometheus.Gauge

	all collectorList
	// source is what the gauges describe.
	source latest[*supervisor]
}

// collectorList gathers collectors, so that they can enter and leave a registry together.
type collectorList []prometheus.Collector

func (l *collectorList) Register(c prometheus.Collector) error {
	*l = append(*l, c)
	return nil
}

func (l *collectorList) MustRegister(all ...prometheus.Collector) { *l = append(*l, all...) }

func (l *collectorList) Unregister(prometheus.Collector) bool { return false }

// Describe implements [prometheus.Collector].
func (m *metrics) Describe(out chan<- *prometheus.Desc) {
	for _, c := range m.all {
		c.Describe(out)
	}
}

// Collect implements [prometheus.Collector].
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	if m.source.get() == nil { // An embedding program's registry may be read at any time.
		return
	}
	for _, c := range m.all {
		c.Collect(out)
	}
}

func newMetrics(pipeline string) *metrics {
	var all collectorList
	factory := promauto.With(prometheus.WrapRegistererWithPrefix("qbeast_ingest_", prometheus.WrapRegistererWith(prometheus.Labels{"pipeline": pipeline}, &all)))
	counters := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	seconds := func(name, help string) prometheus.Histogram {
		return factory.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: prometheus.ExponentialBuckets(0.005, 2.5, 12)})
	}
	records := counters("records_total", "Records committed, by what became of them.", "outcome")
	changes := counters("key_changes_total", "Changes committed to a keyed table, by their effect. A duplicate, a stale change or a delete of nothing is ignored.", "effect")
	m := &metrics{
		inserts: changes.WithLabelValues("insert"), updates: changes.WithLabelValues("update"),
		deletes: changes.WithLabelValues("delete"), ignoredChanges: changes.WithLabelValues("ignored"),
		unavailable: counters("unavailable_values_total", "Values that Debezium left out, and that no earlier row could supply.").WithLabelValues(),
		rows:        records.WithLabelValues("row"), markers: records.WithLabelValues("marker"), tombstones: records.WithLabelValues("tombstone"),
		letters: records.WithLabelValues("dead_letter"), filtered: records.WithLabelValues("filtered"),
		deleteEvents: records.WithLabelValues("delete"), notices: records.WithLabelValues("notice"),
		rescued:       counters("rescued_records_total", "Records committed as rows that have a value in _rescued_data.").WithLabelValues(),
		written:       counters("rows_total", "Rows committed. A record gives several if it is exploded.").WithLabelValues(),
		gaps:          counters("skipped_offsets_total", "Offsets committed that had no record to read: aborted, or compacted away.").WithLabelValues(),
		allLetters:    counters("dead_letters_total", "Records that did not fit, and were committed as dead letters.").WithLabelValues(),
		ignored:       counters("ignored_fields_total", "Values dropped because unknown_fields is ignore.").WithLabelValues(),
		untyped:       counters("untyped_fields_total", "Nulls and empty lists in fields that have no column yet.").WithLabelValues(),
		expired:       counters("expired_on_arrival_total", "Rows that were past retention.max_age when they were committed.").WithLabelValues(),
		hookFailures:  counters("hook_failures_total", "Commits that a hook aborted.", "hook"),
		hookSeconds:   seconds("hook_duration_seconds", "Time that all the hooks of a commit took."),
		commits:       counters("commits_total", "Delta commits made.", "kind"),
		bytes:         counters("written_bytes_total", "Bytes of data files committed.", "kind"),
		conflicts:     counters("commit_conflicts_total", "Races for a version, a partition or a file that another writer won.").WithLabelValues(),
		failures:      counters("commit_failures_total", "Commits given up for another cause than a conflict.").WithLabelValues(),
		commitSeconds: seconds("commit_duration_seconds", "Time from a commit's files being written to its being in the log."),
		indexSeconds:  seconds("indexing_duration_seconds", "Time to index a batch and write its files."),
		reloadFailed:  factory.NewGauge(prometheus.GaugeOpts{Name: "config_reload_failed", Help: "1 if the last reload found a mistake, and kept the old settings."}),
		lastCommit:    factory.NewGauge(prometheus.GaugeOpts{Name: "last_commit_timestamp_seconds", Help: "When this replica last committed records."}),
	}
	for _, kind := range []table.Kind{change.Staged, change.Direct, change.Indexed, change.Merged, change.Deleted, change.Amended} {
		m.commits.WithLabelValues(string(kind))
		m.bytes.WithLabelValues(string(kind))
	}
	m.addGauges(factory)
	m.all = all
	return m
}

func (m *metrics) addGauges(factory promauto.Factory) {
	policy := func() staging.Policy { return m.source.get().policy() }
	gauge := func(name, help string, value func(report) float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 { return value(m.source.get().sum()) })
	}
	gauge("lag_records", "Offsets of this replica's partitions that the table does not have yet.", func(s report) float64 { return float64(s.Lag) })
	gauge("lag_seconds", "Age of the oldest record of this replica's partitions that the table does not have yet.", func(s report) float64 { return age(s.OldestWaiting).Seconds() })
	gauge("assigned_partitions", "Partitions that the group has given this replica.", func(s report) float64 { return float64(s.Partitions) })
	gauge("staged_bytes", "Bytes in the table's staging area, or in the fullest of several.", func(s report) float64 { return float64(s.fullest) })
	gauge("tables", "Tables that the pipeline writes.", func(s report) float64 { return float64(s.tables) })
	gauge("staging_size_bytes", "Staged bytes at which indexing starts.", func(report) float64 { return float64(policy().Size) })
	gauge("staged_age_seconds", "Age of the oldest staged file.", func(s report) float64 { return age(s.OldestStaged).Seconds() })
	gauge("staging_max_age_seconds", "Age at which indexing starts, or 0 for none.", func(report) float64 { return policy().MaxAge.Seconds() })
	gauge("staged_files", "Files in the table's staging area.", func(s report) float64 { return float64(s.StagedFiles) })
	gauge("indexed_files", "Indexed files in the table.", func(s report) float64 { return float64(s.IndexedFiles) })
	gauge("dead_rows_ratio", "Share of the stored rows that are replaced or deleted, and not yet rewritten away.", func(s report) float64 {
		return float64(s.deadRows) / float64(max(s.deadRows+s.StagedRows+s.IndexedRows, 1))
	})
	gauge("revisions", "Revisions of the table's index, beside the staging area.", func(s report) float64 { return float64(s.Revisions) })
	gauge("pipeline_stopped", "1 if a fault has stopped the pipeline. /readyz has the reason.", func(s report) float64 { return oneIf(s.Stopped) })
	gauge("pipeline_paused", "1 while the settings hold the pipeline.", func(s report) float64 { return oneIf(s.Paused) })
	gauge("pipeline_ready", "0 while the pipeline is starting, stopped, stuck, or waiting out an outage.", func(s report) float64 { return oneIf(s.Problem == nil) })
	gauge("open_transaction_records", "Offsets of this replica's partitions that wait behind an open transaction.", func(s report) float64 { return float64(s.heldBack) })
	gauge("open_transaction_seconds", "How long the oldest such transaction has been seen open.", func(s report) float64 { return age(s.heldSince).Seconds() })
	gauge("iceberg_lag_seconds", "How long a Delta commit has waited for this replica to publish it as Iceberg.", func(s report) float64 { return age(s.unpublishedSince).Seconds() })
	for _, cause := range health.Causes {
		byCause := func(name, help string, holds func(health.Problem) bool) {
			factory.NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help, ConstLabels: prometheus.Labels{"cause": cause.Name}}, func() float64 {
				return oneIf(slices.ContainsFunc(m.source.get().problems(), func(p health.Problem) bool { return p.Cause == cause && holds(p) }))
			})
		}
		byCause("pipeline_waiting", "1 while something of that kind is failing, and is being tried again.", func(health.Problem) bool { return true })
		byCause("pipeline_stuck", "1 if that failure cannot heal by itself, or has lasted for stuck_after.", func(p health.Problem) bool { return p.Stuck })
	}
}

// age is 0 for the zero time, and for one that another machine's clock puts in the future.
func age(t time.Time) time.Duration {
	if t.IsZero() {
		return 0
	}
	return max(time.Since(t), 0)
}

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func (m *metrics) expectHooks(all []hooks.Hook) {
	for _, hook := range all {
		m.hookFailures.WithLabelValues(hook.Name())
	}
}

func (m *metrics) countCommit(c table.Commit) {
	m.conflicts.Add(float64(c.LostRaces))
	if c.Hooks > 0 {
		m.hookSeconds.Observe(c.Hooks.Seconds())
	}
	if failure, aborted := errors.AsType[*hooks.Error](c.Err); aborted {
		m.hookFailures.WithLabelValues(failure.Hook).Inc()
	}
	switch {
	case errors.Is(c.Err, txn.ErrFenced) || errors.Is(c.Err, txn.ErrConflict) || errors.Is(c.Err, table.ErrSchemaChanged):
		m.conflicts.Inc()
	case errors.Is(c.Err, context.Canceled):
	case c.Err != nil:
		m.failures.Inc()
	default:
		m.commits.WithLabelValues(string(c.Kind)).Inc()
		m.bytes.WithLabelValues(string(c.Kind)).Add(float64(c.Added.Bytes))
		m.inserts.Add(float64(c.Changes.Inserted))
		m.updates.Add(float64(c.Changes.Updated))
		m.deletes.Add(float64(c.Changes.Deleted))
		m.ignoredChanges.Add(float64(c.Changes.Ignored))
		m.unavailable.Add(float64(c.Changes.Unavailable))
		m.commitSeconds.Observe(c.Committing.Seconds())
		if c.Kind != change.Staged {
			m.indexSeconds.Observe((c.Writing - c.Hooks).Seconds())
		}
	}
}

func (m *metrics) countBatch(b *buffer.Batch) {
	m.rows.Add(float64(b.Written))
	m.filtered.Add(float64(b.Filtered))
	m.rescued.Add(float64(b.Rescued))
	m.written.Add(float64(b.Rows.Rows()))
	m.letters.Add(float64(len(b.Misfits)))
	m.allLetters.Add(float64(len(b.Misfits)))
	m.markers.Add(float64(b.Markers))
	m.tombstones.Add(float64(b.Tombstones))
	m.deleteEvents.Add(float64(b.Deletes))
	m.notices.Add(float64(b.Notices))
	m.gaps.Add(float64(b.Gaps))
	m.lastCommit.SetToCurrentTime()
}

func (m *metrics) countIgnored(fields int) { m.ignored.Add(float64(fields)) }

func (m *metrics) countUntyped(fields int) { m.untyped.Add(float64(fields)) }
