package config

import (
	"strings"
	"testing"
)

func pipelineWith(t *testing.T, settings ...string) Pipeline {
	t.Helper()
	return mustLoad(t, "", append([]string{"kafka.brokers=b", "topics=events", "table=t"}, settings...)...).Pipelines[0]
}

func inherit(t *testing.T, p Pipeline, rules string) Pipeline {
	t.Helper()
	p, err := p.Inherit(rules)
	expect(t, err, nil)
	return p
}

func TestRulesHaveOnlyWhatDiffersFromTheDefaults(t *testing.T) {
	p := pipelineWith(t, "unknown_fields=ignore", "on_error=dead_letter", "limits.record_size=1KiB", "types.a.b=json", "staging.size=0")
	expect(t, p.Rules(""), `{"version":1,"sources":[{"topics":["events"],"settings":{"limits.record_size":1024,"types":{"a.b":"json"},"unknown_fields":"ignore"}}]}`)
	expect(t, inherit(t, pipelineWith(t), p.Rules("")).Rules(""), p.Rules(""))
}

func TestOnlyAGivenSettingOverridesTheTable(t *testing.T) {
	stored := pipelineWith(t, "unknown_fields=ignore", "on_error=stop", "decode.epoch_unit=s").Rules("")
	p := inherit(t, pipelineWith(t, "unknown_fields=add", "decode.epoch_unit="), stored)
	expect(t, []string{p.UnknownFields, p.OnError, p.Decode.EpochUnit}, []string{"add", "stop", ""})

	fromFile := mustLoad(t, "kafka: {brokers: b}\npipelines: [{topics: events, table: t, on_error: dead_letter, unknown_fields: null}]").Pipelines[0]
	p = inherit(t, fromFile, stored)
	expect(t, []string{p.UnknownFields, p.OnError}, []string{"ignore", "dead_letter"})

	fromCode := pipelineWith(t)
	fromCode.UnknownFields = "reject"
	expect(t, inherit(t, fromCode, stored).UnknownFields, "reject")
}

func TestAfterItsStartAPipelineFollowsTheRulesForItsOwnTopics(t *testing.T) {
	started := inherit(t, pipelineWith(t, "unknown_fields=ignore"), "")
	expect(t, inherit(t, started, pipelineWith(t).Rules("")).UnknownFields, "add")
	expect(t, inherit(t, started, pipelineWith(t, "topics=other").Rules("")).UnknownFields, "ignore")
}

func TestRulesFromALaterReleaseAreRefused(t *testing.T) {
	for _, rules := range []string{`{"version":2}`, `{"version":1,"sources":[{"settings":{"new":1}}]}`, `{"version":1,"sources":[{"settings":{"on_error":"new"}}]}`, "{"} {
		if _, err := pipelineWith(t).Inherit(rules); err == nil || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("%s gave %v", rules, err)
		}
	}
}

func TestEachPipelineOfATableKeepsItsOwnRules(t *testing.T) {
	stored := pipelineWith(t, "topics=other", "unknown_fields=reject").Rules(pipelineWith(t, "unknown_fields=ignore").Rules(""))
	for topics, want := range map[string]string{"events": "ignore", "other": "reject", "more,events": "ignore", "new": "add"} {
		expect(t, inherit(t, pipelineWith(t, "topics="+topics), stored).UnknownFields, want)
	}
	expect(t, inherit(t, pipelineWith(t, "topics=", "topic_pattern=oth.*"), stored).UnknownFields, "reject")

	wider := inherit(t, pipelineWith(t, "topics=events,more"), stored).Rules(stored)
	expect(t, inherit(t, pipelineWith(t), wider).Rules(wider), wider)
}
