package datafile

import (
	"bytes"
	"hash/maphash"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
)

const (
	// A dictionary that outgrows either limit leaves the chunk's later pages PLAIN.
	maxDictionaryEntries = 1 << 14
	maxDictionaryBytes   = 1 << 20
	// A column gets no dictionary if too few of its first trialValues are repeats.
	trialValues = 1024
)

var stringSeed = maphash.MakeSeed()

// dictionary numbers the distinct values of one column chunk.
type dictionary struct {
	open bool
	// used counts the entries that pages refer to. Later ones came from a page that did not fit.
	used int

	// values is about how many the chunk has.
	values int

	// slots is an open-addressed table of entry numbers plus one. It is at most a quarter full, so that few probes miss.
	slots [4 * maxDictionaryEntries]uint16
	// claimed has the slot of each entry.
	claimed []uint16
	words   []int64
	// String i is data[ends[i]:ends[i+1]].
	data []byte
	ends []uint32
	// lastPage[i] is the last page in which entry i occurred.
	lastPage []int32
	page     int32

	indexes  []int32
	distinct values
}

func (d *dictionary) reset(t *schema.Type, values int) {
	d.open, d.used, d.page, d.values = t.Kind != schema.Boolean, 0, 0, values
	for _, slot := range d.claimed {
		d.slots[slot] = 0
	}
	d.claimed = d.claimed[:0]
	d.words, d.data, d.ends, d.lastPage = d.words[:0], d.data[:0], append(d.ends[:0], 0), d.lastPage[:0]
}

// index returns the entry number of each of a page's values, and the distinct
// ones among them, or false if the page should be PLAIN.
func (d *dictionary) index(v *values) (indexes []int32, distinct *values, ok bool) {
	if !d.open || v.len() == 0 {
		return nil, nil, false
	}
	d.page++
	d.distinct.reset()
	d.indexes = resize(d.indexes, v.len())

	trial := min(trialValues, v.len())
	d.open = d.insert(v, 0, trial) && (d.used > 0 || d.isPromising(trial)) && d.insert(v, trial, v.len())
	if d.open {
		d.used = len(d.lastPage)
	}
	return d.indexes, &d.distinct, d.open
}

// isPromising reports whether the chunk seems to have each value at least twice, and no more than a dictionary holds.
// Of n values drawn from k, about n²/2k are repeats.
func (d *dictionary) isPromising(n int) bool {
	k := max(min(d.values/2, maxDictionaryEntries), 1)
	return n-len(d.lastPage) >= max(min(n*n/(2*k), n/8), 1)
}

func (d *dictionary) insert(v *values, from, to int) bool {
	if len(v.words) > 0 {
		return d.insertWords(v.words[from:to], d.indexes[from:to])
	}
	return d.insertStrings(v.strings[from:to], d.indexes[from:to])
}

func (d *dictionary) insertWords(words []int64, indexes []int32) bool {
	for i, word := range words {
		hash := uint64(word) * 0x9e3779b97f4a7c15
		slot := uint16((hash ^ hash>>32) * 0x9e3779b97f4a7c15 >> 48)
		for d.slots[slot] != 0 && d.words[d.slots[slot]-1] != word {
			slot++
		}
		if d.slots[slot] == 0 {
			if !d.claim(slot) {
				return false
			}
			d.words = append(d.words, word)
		}
		indexes[i] = int32(d.slots[slot] - 1)
		if d.firstInPage(indexes[i]) {
			d.distinct.words = append(d.distinct.words, word)
		}
	}
	return true
}

func (d *dictionary) insertStrings(strings [][]byte, indexes []int32) bool {
	for i, s := range strings {
		indexes[i] = int32(d.findString(s))
		if indexes[i] < 0 {
			return false
		}
		if d.firstInPage(indexes[i]) {
			d.distinct.strings = append(d.distinct.strings, s)
		}
	}
	return true
}

// findString returns the entry of s, which may be new, or -1 if there is no room for it.
func (d *dictionary) findString(s []byte) int {
	slot := uint16(maphash.Bytes(stringSeed, s))
	for d.slots[slot] != 0 && !bytes.Equal(d.string(int(d.slots[slot]-1)), s) {
		slot++
	}
	if d.slots[slot] == 0 && len(d.data)+len(s) <= maxDictionaryBytes && d.claim(slot) {
		d.data = append(d.data, s...)
		d.ends = append(d.ends, uint32(len(d.data)))
	}
	return int(d.slots[slot]) - 1
}

func (d *dictionary) claim(slot uint16) bool {
	if len(d.lastPage) == maxDictionaryEntries {
		return false
	}
	d.lastPage, d.claimed = append(d.lastPage, 0), append(d.claimed, slot)
	d.slots[slot] = uint16(len(d.lastPage))
	return true
}

func (d *dictionary) firstInPage(entry int32) bool {
	first := d.lastPage[entry] != d.page
	d.lastPage[entry] = d.page
	return first
}

func (d *dictionary) string(entry int) []byte { return d.data[d.ends[entry]:d.ends[entry+1]] }

// entries returns the values of the dictionary page.
func (d *dictionary) entries() *values {
	d.distinct.reset()
	if len(d.words) > 0 {
		d.distinct.words = append(d.distinct.words, d.words[:d.used]...)
		return &d.distinct
	}
	for entry := range d.used {
		d.distinct.strings = append(d.distinct.strings, d.string(entry))
	}
	return &d.distinct
}
