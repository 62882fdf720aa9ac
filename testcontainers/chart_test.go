package testcontainers

import (
	"fmt"
	"maps"
	"reflect"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const chart, release, namespace = "../deploy/helm", "qbeast-ingest", "data"

// render returns one of the chart's objects, with more values set.
func render[Object any](tb testing.TB, template string, values ...string) (object Object) {
	tb.Helper()
	text := output(tb, helm(tb, "template", release, chart, "--values", "testdata/values.yaml", "--set", strings.Join(values, ","), "--show-only", "templates/"+template))
	check(tb, yaml.Unmarshal(text, &object))
	return object
}

func TestChartRefusesWrongValues(t *testing.T) {
	t.Parallel()
	output(t, helm(t, "lint", "--strict", chart))
	for value, reason := range map[string]string{
		"replica=2":                                                           "'replica' not allowed",
		"replicas=-1":                                                         "/replicas",
		"resources.limits.memroy=1Gi":                                         "memroy",
		"alerts.enable=true":                                                  "'enable' not allowed",
		"config.pipelines[0].stagin.size=1MiB":                                "'stagin' not allowed",
		"config.pipelines[0].staging.size=large":                              "/staging/size",
		"config.pipelines[0].staging.flush_interval=10":                       "/staging/flush_interval",
		"config.kafka.sasl.password=secret":                                   "'password' not allowed",
		"workloadIdentity.aws.roleArn=ingest":                                 "/aws/roleArn",
		"workloadIdentity.azure.tenantId=" + guid:                             "needs clientId",
		"serviceAccount.create=false,workloadIdentity.azure.clientId=" + guid: "needs serviceAccount.create",
		"config=null":                                                         "nothing to ingest",
		"config=null,existingConfigMap=ours,reloadPipelines=true":             "need config",
		`files.config\.yaml=text`:                                             "choose another name",
		"files.certs/ca=text":                                                 "certs/ca",
		"existingConfigMap=ours":                                              "not both",
		"autoscaling.enabled=true":                                            "needs autoscaling.prometheusURL",
	} {
		_, err := try(helm(t, "template", release, chart, "--values", "testdata/values.yaml", "--set", value))
		// The first line repeats the command.
		if _, said, _ := strings.Cut(fmt.Sprint(err), "\n"); !strings.Contains(said, reason) {
			t.Errorf("--set %s: got %v, want %q", value, err, reason)
		}
	}
}

const guid = "01234567-89ab-cdef-0123-456789abcdef"

func TestChartGivesThePodsAnIdentityInEachCloud(t *testing.T) {
	t.Parallel()
	const role, google = "arn:aws:iam::111122223333:role/lake", "ingest@shop.iam.gserviceaccount.com"
	values := []string{
		"workloadIdentity.aws.roleArn=" + role, "workloadIdentity.google.serviceAccount=" + google,
		"workloadIdentity.azure.clientId=" + guid, "workloadIdentity.azure.tenantId=" + strings.ToUpper(guid), "serviceAccount.annotations.owner=data",
	}
	type object struct {
		Metadata struct{ Annotations, Labels map[string]string }
	}
	want := map[string]string{
		"eks.amazonaws.com/role-arn": role, "iam.gke.io/gcp-service-account": google,
		"azure.workload.identity/client-id": guid, "azure.workload.identity/tenant-id": strings.ToUpper(guid), "owner": "data",
	}
	if got := render[object](t, "serviceaccount.yaml", values...).Metadata.Annotations; !maps.Equal(got, want) {
		t.Errorf("the service account has %v, want %v", got, want)
	}
	type deployment struct{ Spec struct{ Template object } }
	with, without := render[deployment](t, "deployment.yaml", values...).Spec.Template.Metadata, render[deployment](t, "deployment.yaml").Spec.Template.Metadata
	if label := "azure.workload.identity/use"; with.Labels[label] != "true" || without.Labels[label] != "" {
		t.Errorf("the pods have the labels %v with an identity, and %v without", with.Labels, without.Labels)
	}
	if maps.Equal(with.Annotations, without.Annotations) {
		t.Error("a new identity would not roll the pods")
	}
}

func TestChartRollsThePodsForAllThatTheyCannotReload(t *testing.T) {
	t.Parallel()
	type deployment struct{ Spec struct{ Template any } }
	running := render[deployment](t, "deployment.yaml", "reloadPipelines=true")
	for value, want := range map[string]bool{
		"config.pipelines[0].paused=true": false,
		"replicas=3":                      false,
		"config.log.level=debug":          true,
		"files.ca=text":                   true,
	} {
		if rolls := !reflect.DeepEqual(running, render[deployment](t, "deployment.yaml", "reloadPipelines=true", value)); rolls != want {
			t.Errorf("--set %s rolls the pods: %t", value, rolls)
		}
	}
}
