package testcontainers

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	// firstChart is that of the first release, for which testdata/values.yaml was written.
	firstChart = "testdata/first-chart.tgz"

	corePath        = "/api/v1/namespaces/" + namespace
	deploymentPath  = "/apis/apps/v1/namespaces/" + namespace + "/deployments/" + release
	replicaSetsPath = "/apis/apps/v1/namespaces/" + namespace + "/replicasets"
	checkPath       = "/apis/batch/v1/namespaces/" + namespace + "/jobs/" + release + "-check"
)

// workload is a Deployment or a Job.
type workload struct {
	Metadata struct{ Labels json.RawMessage }
	Spec     struct{ Selector, Template json.RawMessage }
}

type probe struct{ HTTPGet struct{ Path string } }

type podSpec struct {
	Containers []struct {
		Args                          []string
		LivenessProbe, ReadinessProbe probe
		VolumeMounts                  []struct{ MountPath string }
	}
	Volumes []struct{ ConfigMap struct{ Name string } }
}

// rollout plays the parts of the controllers and the kubelet, which the cluster lacks.
type rollout struct {
	*cluster
	lake *lake
}

func (c *cluster) get(path string, object any) {
	c.tb.Helper()
	check(c.tb, json.Unmarshal(c.must(http.MethodGet, path, ""), object))
}

func (c *cluster) must(method, path, body string) []byte {
	c.tb.Helper()
	text, err := c.call(method, path, body)
	check(c.tb, err)
	return text
}

// pod returns that of a workload, once the cluster has said that it would admit it.
func (r rollout) pod(path string) (spec podSpec) {
	r.tb.Helper()
	var w workload
	var template struct{ Spec json.RawMessage }
	r.get(path, &w)
	check(r.tb, json.Unmarshal(w.Spec.Template, &template))
	r.must(http.MethodPost, corePath+"/pods?dryRun=All", fmt.Sprintf(`{"metadata": {"name": "restricted"}, "spec": %s}`, template.Spec))
	check(r.tb, json.Unmarshal(template.Spec, &spec))
	return spec
}

// addReplicaSet keeps the Deployment's template in use.
func (r rollout) addReplicaSet(name string) {
	r.tb.Helper()
	var w workload
	r.get(deploymentPath, &w)
	r.must(http.MethodPost, replicaSetsPath, fmt.Sprintf(`{"metadata": {"name": %q, "labels": %s}, "spec": {"replicas": 1, "selector": %s, "template": %s}}`,
		name, w.Metadata.Labels, w.Spec.Selector, w.Spec.Template))
}

func (r rollout) files(pod podSpec) map[string]string {
	r.tb.Helper()
	var configMap struct{ Data map[string]string }
	r.get(corePath+"/configmaps/"+pod.Volumes[0].ConfigMap.Name, &configMap)
	return configMap.Data
}

// mount writes a pod's ConfigMap to a directory, and returns the pod's command. In both, the directory stands for the mount's path.
func (r rollout) mount(pod podSpec, dir string) *exec.Cmd {
	r.tb.Helper()
	moved := strings.NewReplacer(pod.Containers[0].VolumeMounts[0].MountPath, dir)
	for name, text := range r.files(pod) {
		writeFile(r.tb, dir, name, []byte(moved.Replace(text)))
	}
	var args []string
	for _, arg := range pod.Containers[0].Args {
		args = append(args, moved.Replace(arg))
	}
	return r.lake.cli(args...)
}

// upgradeWithCheck runs the Job that an upgrade waits for, and returns how the two end.
func (r rollout) upgradeWithCheck(upgrade *exec.Cmd) (checkErr, upgradeErr error) {
	r.tb.Helper()
	upgraded := make(chan error, 1)
	go func() {
		_, err := try(upgrade)
		upgraded <- err
	}()
	var job map[string]json.RawMessage
	eventually(r.tb, func() error {
		text, err := r.call(http.MethodGet, checkPath, "")
		if err == nil && strings.Contains(string(text), `"startTime"`) {
			return fmt.Errorf("the Job is that of an earlier upgrade: %s", text)
		} else if err != nil {
			return err
		}
		return json.Unmarshal(text, &job)
	})
	_, checkErr = try(r.mount(r.pod(checkPath), r.tb.TempDir()))
	status := `{"startTime": %[1]q, "completionTime": %[1]q, "conditions": [{"type": "SuccessCriteriaMet", "status": "True"}, {"type": "Complete", "status": "True"}]}`
	if checkErr != nil {
		status = `{"startTime": %q, "conditions": [{"type": "FailureTarget", "status": "True"}, {"type": "Failed", "status": "True"}]}`
	}
	job["status"] = fmt.Appendf(nil, status, time.Now().Format(time.RFC3339))
	text, err := json.Marshal(job)
	check(r.tb, err)
	r.must(http.MethodPut, checkPath+"/status", string(text))
	return checkErr, <-upgraded
}

func TestChartInstallsUpgradesAndRuns(t *testing.T) {
	t.Parallel()
	r := rollout{startCluster(t), newLake(t)}
	r.must(http.MethodPost, "/api/v1/namespaces", fmt.Sprintf(`{"metadata": {"name": %q, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}}`, namespace))
	address := freeAddress(t)
	_, port, err := net.SplitHostPort(address)
	check(t, err)
	for _, topic := range []string{"events", "more"} {
		r.lake.createTopic(topic, 2)
		check(t, r.lake.produce(topic, events(0, 1000)...))
	}
	values := []string{"--values", "testdata/values.yaml", "--set", "port=" + port, "--set", "config.kafka.brokers={" + r.lake.kafka.address + "}"}
	upgrade := func(flags ...string) *exec.Cmd {
		return r.helm(slices.Concat([]string{"upgrade", release, chart}, values, flags)...)
	}

	// The first release's pods keep their config through upgrades whose own pods never become ready.
	output(t, r.helm(append([]string{"install", release, firstChart}, values...)...))
	r.addReplicaSet("first")
	first := r.pod(deploymentPath)
	firstFiles := r.files(first)
	output(t, r.helm("upgrade", release, chart, "--reuse-values"))
	reused := r.pod(deploymentPath)
	if !maps.Equal(r.files(reused), firstFiles) {
		t.Errorf("the old values now give %v, and gave %v", r.files(reused), firstFiles)
	}
	output(t, upgrade("--set", "config.pipelines[0].shape.where=price >"))
	if broken := r.pod(deploymentPath); broken.Volumes[0] == reused.Volumes[0] || !maps.Equal(r.files(first), firstFiles) {
		t.Errorf("a bad config went to the ConfigMap %v, and the old pods' now has %v", broken.Volumes[0], r.files(first))
	}
	// The chart's schema leaves the insides of Kubernetes' own types to the server.
	if _, err := try(upgrade("--set", "securityContext.readOnlyRootFileSystem=true")); !strings.Contains(fmt.Sprint(err), "field not declared in schema") {
		t.Errorf("a mistyped field of the security context gave %v", err)
	}

	const schemaFile = "testdata/events.schema.json"
	values = append(values, "--set-file", `files.events\.json=`+schemaFile, "--set", "reloadPipelines=true,config.pipelines[0].schema=/etc/qbeast-ingest/events.json")
	r.must(http.MethodDelete, replicaSetsPath+"/first", "")
	output(t, upgrade())
	if _, err := r.call(http.MethodGet, corePath+"/configmaps/"+first.Volumes[0].ConfigMap.Name, ""); err == nil {
		t.Error("a ConfigMap that no pod needs is still there")
	}
	pod, dir := r.pod(deploymentPath), t.TempDir()
	files := r.files(pod)
	if files["events.json"] != string(readFile(t, schemaFile)) {
		t.Errorf("the schema's file has become %q", files["events.json"])
	}
	d := start(t, r.mount(pod, dir))
	d.await("http://" + address + pod.Containers[0].LivenessProbe.HTTPGet.Path)
	d.await("http://" + address + pod.Containers[0].ReadinessProbe.HTTPGet.Path)
	r.lake.awaitRows("events", 1000)

	// A pipeline reaches the running pod only once it has passed the check.
	adding := func(topic string) *exec.Cmd {
		return upgrade("--set", fmt.Sprintf("%[1]s.topics=%s,%[1]s.table=%[3]s,%[1]s.index.columns=seq,%[1]s.staging.flush_interval=200ms", "config.pipelines[1]", topic, location("more")))
	}
	if checkErr, upgradeErr := r.upgradeWithCheck(adding("mistyped")); checkErr == nil || upgradeErr == nil || !maps.Equal(r.files(pod), files) {
		t.Errorf("with a wrong topic, the check gave %v and the upgrade %v, and the pods have %v", checkErr, upgradeErr, r.files(pod))
	}
	if checkErr, upgradeErr := r.upgradeWithCheck(adding("more")); checkErr != nil || upgradeErr != nil {
		t.Fatalf("the check gave %v, and the upgrade %v", checkErr, upgradeErr)
	}
	r.mount(pod, dir)
	r.lake.awaitRows("more", 1000)
	check(t, d.stop(syscall.SIGTERM))

	output(t, r.helm("uninstall", release))
}
