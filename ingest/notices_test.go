package ingest_test

import "testing"

func TestHeartbeatsMakeNoTableAndNoLag(t *testing.T) {
	s := newSite(t, 1)
	s.Send(`{"ts_ms":1}`, `{"ts_ms":2}`)
	r := s.start("envelope=debezium", "key.columns=seq")
	r.awaitMetric(2, "records_total", "notice")
	if lag := r.metric("lag_records"); lag != 0 || s.state().Exists() {
		t.Errorf("the lag is %v, or there is a table", lag)
	}
	s.Send(`{"op":"c","after":{"seq":0}}`, `{"ts_ms":3}`)
	r.awaitMetric(1, "records_total", "row")
	r.awaitMetric(3, "records_total", "notice")
	s.expect(`{"seq":0}`)
}
