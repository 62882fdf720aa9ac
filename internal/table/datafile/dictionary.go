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
	// A column gets no dictionary if its first trialValues are nearly all different.
	trialValues = 512

	slotBits = 15 // Twice the entries, so that probes are short.
)

var stringSeed = maphash.MakeSeed()

// dictionary numbers the distinct values of one column chunk.
type dictionary struct {
	open bool
	// used counts the entries that pages refer to. Later ones came from a page that did not fit.
	used int

	// slots is an open-addressed table of entry numbers plus one.
	slots [1 << slotBits]uint16
	words []int64
	// String i is data[ends[i]:ends[i+1]].
	data []byte
	ends []uint32
	// lastPage[i] is the last page in which entry i occurred.
	lastPage []int32
	page     int32

	indexes  []int32
	distinct values
}

func (d *dictionary) reset(t *schema.Type) {
	d.open, d.used, d.page = t.Kind != schema.Boolean, 0, 0
	clear(d.slots[:])
	d.words, d.data, d.ends, d.lastPage = d.words[:0], d.data[:0], append(d.ends[:0], 0), d.lastPage[:0]
	clear(d.distinct.strings[:cap(d.distinct.strings)])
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
	d.open = d.insert(v, 0, trial) && (d.used > 0 || len(d.lastPage) <= trial*7/8) && d.insert(v, trial, v.len())
	if d.open {
		d.used = len(d.lastPage)
	}
	return d.indexes, &d.distinct, d.open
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
		slot := (hash ^ hash>>32) * 0x9e3779b97f4a7c15 >> (64 - slotBits)
		for d.slots[slot] != 0 && d.words[d.slots[slot]-1] != word {
			slot = (slot + 1) % (1 << slotBits)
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
		slot := maphash.Bytes(stringSeed, s) % (1 << slotBits)
		for d.slots[slot] != 0 && !bytes.Equal(d.string(int(d.slots[slot]-1)), s) {
			slot = (slot + 1) % (1 << slotBits)
		}
		if d.slots[slot] == 0 {
			if len(d.data)+len(s) > maxDictionaryBytes || !d.claim(slot) {
				return false
			}
			d.data = append(d.data, s...)
			d.ends = append(d.ends, uint32(len(d.data)))
		}
		indexes[i] = int32(d.slots[slot] - 1)
		if d.firstInPage(indexes[i]) {
			d.distinct.strings = append(d.distinct.strings, s)
		}
	}
	return true
}

func (d *dictionary) claim(slot uint64) bool {
	if len(d.lastPage) == maxDictionaryEntries {
		return false
	}
	d.lastPage = append(d.lastPage, 0)
	d.slots[slot] = uint16(len(d.lastPage))
	return true
}

func (d *dictionary) firstInPage(entry int32) bool {
	first := d.lastPage[entry] != d.page
	d.lastPage[entry] = d.page
	return first
}

func (d *dictionary) string(entry int) []byte { return d.data[d.ends[entry]:d.ends[entry+1]] }

// appendPlain writes the body of the dictionary page.
func (d *dictionary) appendPlain(dst []byte, t *schema.Type) []byte {
	if !t.IsBytes() {
		return (&values{words: d.words[:d.used]}).appendPlain(dst, t)
	}
	d.distinct.reset()
	for entry := range d.used {
		d.distinct.strings = append(d.distinct.strings, d.string(entry))
	}
	return d.distinct.appendPlain(dst, t)
}
