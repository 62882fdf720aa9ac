package ingest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/job/verify"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/rowtest"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
)

// keying is how a world's table keeps one row for each key, if it does.
type keying int

const (
	unkeyed keying = iota
	lastByOffset
	lastByOrder
	firstByOffset
)

// keyChange is what the model knows of a record of a keyed world.
type keyChange struct {
	id      int
	deletes bool
	fate    fate
}

// The keys from wanderingKeys on are sent to any partition, so that replicas race for them. Only an order can settle that.
const wanderingKeys = 90

// chooseKey gives a third of the worlds a key. Their rows stay in one table, and never expire.
func (w *world) chooseKey() {
	random := w.throw("key")
	if random.IntN(3) > 0 {
		return
	}
	w.keying, w.isRouted, w.maxAge = []keying{lastByOffset, lastByOffset, lastByOrder, lastByOrder, firstByOffset}[random.IntN(5)], false, 0
	w.settings = append(w.settings, "retention.column=", "retention.max_age=0s", "dead_letters.max_age=0s", "key.columns="+[]string{"id", "half,id"}[random.IntN(2)])
	w.settings = append(w.settings, map[keying][]string{
		lastByOffset:  {"key.delete_when=price < 0", "kafka_columns=partition,offset"},
		lastByOrder:   {"key.delete_when=price < 0", "key.order_by=seq"},
		firstByOffset: {"key.keep=first"},
	}[w.keying]...)
}

func (w *world) fields() string {
	fields := "seq:long,at:timestamp,price:double,shop:string"
	if w.keying != unkeyed {
		fields += ",id:long,half:string"
	}
	if w.keying == lastByOffset {
		fields += ",kafka_partition:integer,kafka_offset:long"
	}
	return fields
}

// produceChanges appends puts, deletes of both kinds, and some that do not fit.
func (w *world) produceChanges(random *rand.Rand, count int) {
	now := w.trueTime().Truncate(time.Millisecond)
	w.mu.Lock()
	defer w.mu.Unlock()
	for range count {
		seq, c := len(w.changes), keyChange{id: min(random.IntN(100), random.IntN(100)+20)}
		partition, wanders := c.id%3, c.id >= wanderingKeys && w.keying == lastByOrder
		if wanders {
			partition = random.IntN(len(w.log))
		}
		key := fmt.Sprintf(`"id":%d,"half":"%d"`, c.id, c.id/50)
		at, price, isTombstone := fmt.Sprintf("%q", now.UTC().Format(time.RFC3339Nano)), fmt.Sprint(random.IntN(1000)), false
		switch roll := random.IntN(100); {
		case roll < 4:
			c.fate, price = asLetter, `"free"`
		case w.keying == firstByOffset:
		case roll < 9:
			c.fate, at = asEither, fmt.Sprint(now.UnixMilli())
		case wanders:
		case roll < 15:
			c.deletes, price = true, "-1"
		case roll < 21:
			c.deletes, isTombstone = true, true
		}
		e := entry{key: []byte("{" + key + "}"), epoch: w.epoch}
		if !isTombstone { // A row's shop changes, and with that perhaps its partition of the table.
			e.value = fmt.Appendf(nil, `{"seq":%d,"at":%s,"price":%s,"shop":%q,%s}`, seq, at, price, shops[random.IntN(len(shops))], key)
		}
		w.changes, w.log[partition] = append(w.changes, c), append(w.log[partition], e)
	}
}

// checkKeys holds the table against a map that has had the same changes in order, but for those that are still dead letters.
func (p *process) checkKeys(ctx context.Context) error {
	main, letters, err := p.open(ctx, p.ownTable())
	if err != nil {
		return err
	}
	rejected, err := lettersBySeq(ctx, letters)
	if err != nil {
		return err
	}
	want := map[int]int{}
	for seq, c := range p.changes {
		switch _, exists := want[c.id]; {
		case len(rejected[seq]) > 1, c.fate == asRow && len(rejected[seq]) > 0, c.fate == asLetter && len(rejected[seq]) == 0:
			p.t.Errorf("record %d is %d dead letters", seq, len(rejected[seq]))
		case len(rejected[seq]) > 0:
		case c.deletes:
			delete(want, c.id)
		case !exists || p.keying != firstByOffset:
			want[c.id] = seq
		}
	}
	got, err := seqsByKey(ctx, main)
	for _, id := range slices.Sorted(maps.Keys(got)) {
		if seq, exists := want[id]; !exists || !slices.Equal(got[id], []int{seq}) {
			p.t.Errorf("key %d has the rows of the records %v; the model has %d, %t", id, got[id], seq, exists)
		}
		delete(want, id)
	}
	if err == nil && len(want) > 0 {
		p.t.Errorf("the keys and records %v are lost", want)
	}
	faults, verifyErr := verify.Table(ctx, main, verify.Options{DeadLetters: letters})
	for _, fault := range faults {
		p.t.Error(fault)
	}
	return cmp.Or(err, verifyErr)
}

func seqsByKey(ctx context.Context, t *table.Table) (map[int][]int, error) {
	seqs := map[int][]int{}
	for batch, err := range t.Scan(ctx, t.Schema()) {
		if err != nil {
			return nil, err
		}
		for _, text := range rowtest.JSON(batch) {
			var row struct{ ID, Seq int }
			if err := json.Unmarshal([]byte(text), &row); err != nil {
				return nil, err
			}
			seqs[row.ID] = append(seqs[row.ID], row.Seq)
		}
	}
	return seqs, nil
}
