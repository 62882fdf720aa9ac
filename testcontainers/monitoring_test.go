package testcontainers

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

type ruleFile struct {
	Groups []struct {
		Name  string
		Rules []struct {
			Alert, Expr, For    string
			Labels, Annotations map[string]string
		}
	}
}

// writeRules renders the alerts as rules.yaml in a directory.
func writeRules(tb testing.TB, dir string) ruleFile {
	tb.Helper()
	rules := render[struct{ Spec ruleFile }](tb, "prometheusrule.yaml", "alerts.enabled=true", "alerts.runbookURL=http://runbook").Spec
	text, err := yaml.Marshal(rules)
	check(tb, err)
	writeFile(tb, dir, "rules.yaml", text)
	return rules
}

func TestAlerts(t *testing.T) {
	t.Parallel()
	need(t, "promtool")
	dir, tests, runbook := t.TempDir(), readFile(t, chart+"/tests/alerts.yaml"), readFile(t, "../docs/runbook.md")
	for _, rule := range writeRules(t, dir).Groups[0].Rules {
		if !bytes.Contains(tests, []byte("alertname: "+rule.Alert+"\n")) {
			t.Errorf("%s has no unit test", rule.Alert)
		}
		if !bytes.Contains(runbook, []byte("\n## "+rule.Alert+"\n")) || rule.Annotations["runbook_url"] != "http://runbook#"+strings.ToLower(rule.Alert) {
			t.Errorf("%s does not link to a section of the runbook", rule.Alert)
		}
	}
	output(t, command(t, nil, "promtool", "test", "rules", writeFile(t, dir, "alerts.yaml", tests)))
}

// The labels are those that the ServiceMonitor would give.
const prometheusConfig = `
global: {scrape_interval: 500ms}
rule_files: [rules.yaml]
scrape_configs:
  - job_name: %s
    static_configs: [{targets: [%q], labels: {namespace: %s}}]
`

var (
	metricName         = regexp.MustCompile(`\b(qbeast_ingest|process|go)_\w+`)
	dashboardVariables = strings.NewReplacer("$namespace", namespace, "$job", release, "$pipeline", "events", "$__rate_interval", "1m", "$__range", "1h")
)

func dashboardQueries(tb testing.TB) (queries []string, variables string) {
	tb.Helper()
	var dashboard struct {
		Panels     []struct{ Targets []struct{ Expr string } }
		Templating json.RawMessage
	}
	configMap := render[struct{ Data map[string]string }](tb, "dashboard.yaml")
	check(tb, json.Unmarshal([]byte(configMap.Data["qbeast-ingest.json"]), &dashboard))
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			queries = append(queries, dashboardVariables.Replace(target.Expr))
		}
	}
	if len(queries) == 0 {
		tb.Fatal("the dashboard has no queries")
	}
	return queries, string(dashboard.Templating)
}

func TestPrometheusAnswersEveryQuery(t *testing.T) {
	t.Parallel()
	need(t, "prometheus", "promtool")
	l, dir, address := newLake(t), t.TempDir(), freeAddress(t)
	l.createTopic("events", 2)
	d := startDaemon(t, l.run("events", eventFlags...)) // It gets no record, since every series must exist from the start.

	metrics, err := get(t, d.url+"/metrics")
	check(t, err)
	lint := command(t, nil, "promtool", "check", "metrics")
	lint.Stdin = bytes.NewReader(metrics)
	output(t, lint)

	rules := writeRules(t, dir)
	config := writeFile(t, dir, "prometheus.yaml", fmt.Appendf(nil, prometheusConfig, release, strings.TrimPrefix(d.url, "http://"), namespace))
	prometheus := start(t, command(t, nil, "prometheus", "--config.file", config, "--storage.tsdb.path", t.TempDir(), "--web.listen-address", address))
	prometheus.await("http://" + address + "/-/ready")
	query := func(expr string) error {
		text, err := get(t, "http://"+address+"/api/v1/query?query="+url.QueryEscape(expr))
		check(t, err)
		var answer struct {
			Data struct{ Result []json.RawMessage }
		}
		if check(t, json.Unmarshal(text, &answer)); len(answer.Data.Result) == 0 {
			return fmt.Errorf("no series answers %s", expr)
		}
		return nil
	}
	eventually(t, func() error { return query("count_over_time((up == 1)[1m:500ms]) > 3") }) // A rate needs several scrapes.

	queries, names := dashboardQueries(t)
	scaler := render[struct {
		Spec struct {
			Triggers []struct{ Metadata struct{ Query string } }
		}
	}](t, "scaledobject.yaml", "autoscaling.enabled=true", "autoscaling.prometheusURL=http://"+address)
	queries = append(queries, scaler.Spec.Triggers[0].Metadata.Query)
	// A healthy daemon gives an alert no series, so of those only the names are asked for.
	for _, rule := range rules.Groups[0].Rules {
		names += rule.Expr + "\n"
	}
	for _, expr := range append(queries, metricName.FindAllString(names+strings.Join(queries, "\n"), -1)...) {
		if err := query(expr); err != nil {
			t.Error(err)
		}
	}
}
