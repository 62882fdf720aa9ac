package broker_test

import (
	"context"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/qbeast-ingest/qbeast-ingest/internal/demo/broker"
	"github.com/qbeast-ingest/qbeast-ingest/internal/stream/brokertest"
)

func TestAMemberThatNeverRejoinsHoldsUpNoOther(t *testing.T) {
	k := brokertest.Start(t, 1)
	broker.BoundRebalances(k.Cluster)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	join := func(client *kgo.Client) (joined *kmsg.JoinGroupResponse) {
		request := kmsg.NewPtrJoinGroupRequest()
		request.Group, request.ProtocolType, request.Protocols = "g", "consumer", []kmsg.JoinGroupRequestProtocol{{Name: "range"}}
		request.SessionTimeoutMillis, request.RebalanceTimeoutMillis = 1000, int32(time.Hour.Milliseconds())
		for range 2 { // The first answer only gives a member ID.
			var err error
			joined, err = request.RequestWith(ctx, client)
			k.Must(err)
			request.MemberID = joined.MemberID
		}
		return joined
	}
	stuck := k.Client()
	first := join(stuck)
	_, err := (&kmsg.SyncGroupRequest{Group: "g", Generation: first.Generation, MemberID: first.MemberID}).RequestWith(ctx, stuck)
	k.Must(err)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			_, _ = (&kmsg.HeartbeatRequest{Group: "g", Generation: first.Generation, MemberID: first.MemberID}).RequestWith(ctx, stuck)
		}
	}()
	if second := join(k.Client()); second.ErrorCode != 0 || len(second.Members) != 1 {
		t.Errorf("the newcomer got error %d, and a group of %d", second.ErrorCode, len(second.Members))
	}
}
