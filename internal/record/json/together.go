package json

import (
	"iter"
	"sync/atomic"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/cores"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

// ObserveTogether is [decode.ObserveTogether]. Each core sketches a stretch of the records, and the sketches are added up in order.
func (in *inference) ObserveTogether(records iter.Seq[[]byte]) bool {
	if in.base != nil {
		return false
	}
	const bytesPerValue = 32
	var count, size, longest int
	for record := range records {
		count, size, longest = count+1, size+len(record), max(longest, len(record))
	}
	parts := make([]*inference, cores.For(size/bytesPerValue))
	if len(parts) == 1 {
		return false
	}
	var refused atomic.Bool
	cores.Each(len(parts), len(parts), func(p int) {
		parts[p] = newInference(in.options, nil)
		i, first, end := 0, count*p/len(parts), count*(p+1)/len(parts)
		for record := range records {
			if i++; i > end || refused.Load() {
				break
			} else if i > first && parts[p].observeOrUndo(record) != nil {
				refused.Store(true)
			}
		}
	})
	all := newInference(in.options, nil)
	for _, part := range parts {
		all.add(&all.top, &part.top)
	}
	// Near a limit, it matters which record came first.
	if refused.Load() || max(all.named, all.columns) >= in.options.MaxColumns || !all.surelyFits(longest) {
		return false
	}
	in.top, in.size = all.top, all.size
	return true
}

// add makes s what it would be if it had also seen the records of later.
func (in *inference) add(s, later *sketch) {
	if s.scalars == 0 && later.scalars > 0 {
		in.columns++
	}
	s.tally = tally{s.scalars + later.scalars, s.objects + later.objects, s.arrays + later.arrays, s.ruledOut | later.ruledOut}
	for _, m := range later.members {
		member := s.byName[schema.Fold(m.name)]
		if member == nil {
			member = s.addMember(m.name)
			in.named++
		}
		in.add(member, m)
	}
	if later.element != nil {
		if s.element == nil {
			s.element = &sketch{rule: later.element.rule}
		}
		in.add(s.element, later.element)
	}
}
