package testcontainers

import (
	"fmt"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/wait"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	kafkaImage = "apache/kafka:4.1.0"
	minioImage = "minio/minio:RELEASE.2025-01-20T14-49-07Z"

	accessKey, secretKey = "qbeast", "qbeast-secret"
)

// server keeps its address and its data when it is stopped and started again.
type server struct {
	address     string
	stop, start func()
}

func (s server) restart(downtime time.Duration) {
	s.stop()
	time.Sleep(downtime)
	s.start()
}

func startKafka(tb testing.TB) server {
	tb.Helper()
	address := freeAddress(tb)
	// Under the group protocol "consumer", the broker sets these two for its members.
	session, heartbeat := fmt.Sprint(sessionTimeout.Milliseconds()), "200"
	if *servers == "docker" {
		return startContainer(tb, address, "9092/tcp", kafkaImage,
			testcontainers.WithWaitStrategy(wait.ForLog("Kafka Server started")),
			testcontainers.WithEnv(map[string]string{
				"KAFKA_NODE_ID":                          "1",
				"KAFKA_PROCESS_ROLES":                    "broker,controller",
				"KAFKA_LISTENERS":                        "HOST://:9092,INSIDE://:9093,CONTROLLER://:9094",
				"KAFKA_ADVERTISED_LISTENERS":             "HOST://" + address + ",INSIDE://localhost:9093",
				"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP":   "HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT",
				"KAFKA_INTER_BROKER_LISTENER_NAME":       "INSIDE",
				"KAFKA_CONTROLLER_LISTENER_NAMES":        "CONTROLLER",
				"KAFKA_CONTROLLER_QUORUM_VOTERS":         "1@localhost:9094",
				"KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR": "1",
				"KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS": "0",
				"KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS":     "100",

				"KAFKA_GROUP_CONSUMER_SESSION_TIMEOUT_MS":        session,
				"KAFKA_GROUP_CONSUMER_MIN_SESSION_TIMEOUT_MS":    session,
				"KAFKA_GROUP_CONSUMER_HEARTBEAT_INTERVAL_MS":     heartbeat,
				"KAFKA_GROUP_CONSUMER_MIN_HEARTBEAT_INTERVAL_MS": heartbeat,
			}))
	}

	data := tb.TempDir()
	var cluster *kfake.Cluster
	s := server{address: address, stop: func() { cluster.Close() }, start: func() {
		var err error
		cluster, err = kfake.NewCluster(
			kfake.NumBrokers(1), kfake.DataDir(data), kfake.GroupMinSessionTimeout(100*time.Millisecond),
			kfake.BrokerConfigs(map[string]string{"group.consumer.session.timeout.ms": session, "group.consumer.heartbeat.interval.ms": heartbeat}),
			kfake.ListenFn(func(network, _ string) (net.Listener, error) {
				return new(net.ListenConfig).Listen(tb.Context(), network, address)
			}))
		check(tb, err)
		tb.Cleanup(cluster.Close)
		shortenRebalances(cluster)
	}}
	s.start()
	return s
}

func startMinIO(tb testing.TB) server {
	tb.Helper()
	const health = "/minio/health/cluster"
	address := freeAddress(tb)
	settings := map[string]string{"MINIO_ROOT_USER": accessKey, "MINIO_ROOT_PASSWORD": secretKey, "MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
	if *servers == "docker" {
		return startContainer(tb, address, "9000/tcp", minioImage,
			testcontainers.WithCmd("server", "/data"), testcontainers.WithEnv(settings),
			testcontainers.WithWaitStrategy(wait.ForHTTP(health).WithPort("9000/tcp")))
	}

	need(tb, "minio")
	var env []string
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	data, certificates := tb.TempDir(), tb.TempDir()
	var p *process
	s := server{address: address, stop: func() { p.kill() }, start: func() {
		p = start(tb, command(tb, env, "minio", "server", data, "--address", address, "--certs-dir", certificates))
		p.await("http://" + address + health)
	}}
	s.start()
	return s
}

// startContainer publishes a port at a fixed address, since Docker would choose another at each start.
func startContainer(tb testing.TB, address, port, image string, options ...testcontainers.ContainerCustomizer) server {
	tb.Helper()
	host, hostPort, err := net.SplitHostPort(address)
	check(tb, err)
	publish := testcontainers.WithHostConfigModifier(func(c *container.HostConfig) {
		c.PortBindings = network.PortMap{network.MustParsePort(port): {{HostIP: netip.MustParseAddr(host), HostPort: hostPort}}}
	})
	c, err := testcontainers.Run(tb.Context(), image, append(options, testcontainers.WithExposedPorts(port), publish)...)
	testcontainers.CleanupContainer(tb, c)
	check(tb, err)
	return server{
		address: address,
		stop:    func() { check(tb, c.Stop(tb.Context(), new(time.Duration(0)))) },
		start:   func() { check(tb, c.Start(tb.Context())) },
	}
}

// shortenRebalances is for kfake, which can wait a rebalance's whole timeout for a member that was killed.
func shortenRebalances(c *kfake.Cluster) {
	c.ControlKey(kmsg.JoinGroup.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		join, _ := request.(*kmsg.JoinGroupRequest)
		join.RebalanceTimeoutMillis = min(join.RebalanceTimeoutMillis, 10_000)
		return nil, nil, false
	})
}
