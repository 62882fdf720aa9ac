package testcontainers

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"strings"
	"syscall"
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

// pod is a Deployment's template.
type pod struct {
	Metadata struct{ Annotations map[string]string }
	Spec     json.RawMessage
}

func (c *cluster) pod() pod {
	c.tb.Helper()
	var deployment struct{ Spec struct{ Template pod } }
	c.get("/apis/apps/v1/namespaces/"+namespace+"/deployments/"+release, &deployment)
	return deployment.Spec.Template
}

func (c *cluster) get(path string, object any) {
	c.tb.Helper()
	text, err := c.call(http.MethodGet, path, "")
	check(c.tb, err)
	check(c.tb, json.Unmarshal(text, object))
}

func TestChartInstallsUpgradesAndRuns(t *testing.T) {
	t.Parallel()
	c, l := startCluster(t), newLake(t)
	_, err := c.call(http.MethodPost, "/api/v1/namespaces", fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`, namespace))
	check(t, err)
	address := freeAddress(t)
	_, port, err := net.SplitHostPort(address)
	check(t, err)

	values := []string{release, chart, "--values", "testdata/values.yaml", "--set", "port=" + port, "--set", "config.kafka.brokers={" + l.kafka.address + "}"}
	output(t, c.helm(append([]string{"install"}, values...)...))
	installed := c.pod()
	output(t, c.helm(append([]string{"upgrade", "--set", "config.pipelines[0].staging.size=128KiB"}, values...)...))
	upgraded := c.pod()
	if checksum := "checksum/config"; installed.Metadata.Annotations[checksum] == upgraded.Metadata.Annotations[checksum] {
		t.Error("a new config would not roll the pods")
	}
	// The chart's schema leaves the insides of Kubernetes' own types to the server.
	if _, err := try(c.helm(append([]string{"upgrade", "--set", "securityContext.readOnlyRootFileSystem=true"}, values...)...)); !strings.Contains(fmt.Sprint(err), "field not declared in schema") {
		t.Errorf("a mistyped field of the security context gave %v", err)
	}
	_, err = c.call(http.MethodPost, "/api/v1/namespaces/"+namespace+"/pods", fmt.Sprintf(`{"metadata": {"name": "restricted"}, "spec": %s}`, upgraded.Spec))
	check(t, err)

	// In the kubelet's place, mount the ConfigMap, run the arguments and try the probes.
	type probe struct{ HTTPGet struct{ Path string } }
	var spec struct {
		Containers []struct {
			Args                          []string
			LivenessProbe, ReadinessProbe probe
			VolumeMounts                  []struct{ MountPath string }
		}
	}
	check(t, json.Unmarshal(upgraded.Spec, &spec))
	var configMap struct{ Data map[string]string }
	c.get("/api/v1/namespaces/"+namespace+"/configmaps/"+release, &configMap)
	container, mount := spec.Containers[0], t.TempDir()
	for name, text := range configMap.Data {
		writeFile(t, mount, name, []byte(text))
	}
	for i, arg := range container.Args {
		container.Args[i] = strings.Replace(arg, container.VolumeMounts[0].MountPath, mount, 1)
	}
	l.createTopic("events", 2)
	check(t, l.produce("events", events(0, 1000)...))
	d := start(t, l.cli(container.Args...))
	d.await("http://" + address + container.LivenessProbe.HTTPGet.Path)
	d.await("http://" + address + container.ReadinessProbe.HTTPGet.Path)
	l.awaitRows("events", 1000)
	check(t, d.stop(syscall.SIGTERM))

	output(t, c.helm("uninstall", release))
}
