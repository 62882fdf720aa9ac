// Package broker runs an in-memory Kafka, for trials and tests.
package broker

import (
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// Partitions is how many a topic gets when a producer creates it by writing to it.
const Partitions = 4

// Start returns a running cluster of one broker, which listens at address and advertises it.
func Start(address string, options ...kfake.Opt) (*kfake.Cluster, error) {
	return kfake.NewCluster(append([]kfake.Opt{
		kfake.NumBrokers(1), kfake.AllowAutoTopicCreation(), kfake.DefaultNumPartitions(Partitions),
		kfake.GroupMinSessionTimeout(100 * time.Millisecond),
		kfake.BrokerConfigs(map[string]string{"group.consumer.heartbeat.interval.ms": "100"}),                 // So that KIP-848 rebalances promptly.
		kfake.ListenFn(func(network, _ string) (net.Listener, error) { return net.Listen(network, address) }), //nolint:noctx // kfake has none to give.
	}, options...)...)
}

// longestRebalance is a few heartbeats, and a small part of the minute after which a client joins again.
const longestRebalance = 12 * time.Second

// BoundRebalances ends each of them soon. kfake can go on waiting for a member that is gone, and unlike Kafka
// it starts a rebalance's clock again at each join, so clients that retry in turn could keep a group waiting for ever.
func BoundRebalances(c *kfake.Cluster) {
	c.ControlKey(kmsg.JoinGroup.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		join, _ := request.(*kmsg.JoinGroupRequest)
		join.RebalanceTimeoutMillis = min(join.RebalanceTimeoutMillis, join.SessionTimeoutMillis, int32(longestRebalance.Milliseconds()))
		return nil, nil, false
	})
}
