package txn

import (
	"maps"
	"slices"
	"strings"
	"unique"
)

// File is an [Add] in the form in which a snapshot holds it, with its statistics and tags packed to about a quarter of their size.
// It never changes, and must not be changed.
type File struct {
	// Path is a URI, usually relative to the table.
	Path string
	// PartitionValues is nil if there are none.
	PartitionValues        StringMap
	Size, ModificationTime int64
	DeletionVector         *DeletionVector

	// Each of these is a series of parts. values has one for the statistics, and one for each tag that is not null.
	// form has the statistics' frame, then a name and a frame for each such tag. It is shared by all files that are alike.
	values string
	form   unique.Handle[form]
}

// form is what many files have in common.
type form struct {
	frames string
	// nullTags are parts too: the names of the tags that are null.
	nullTags   string
	dataChange bool
}

// Pack returns the file that an action adds.
func Pack(add *Add) *File { return new(packer).pack(add) }

// Add returns the action again. Each call unpacks it anew.
func (f *File) Add() *Add {
	form := f.form.Value()
	add := &Add{
		Path: f.Path, PartitionValues: f.PartitionValues, Size: f.Size, ModificationTime: f.ModificationTime,
		DataChange: form.dataChange, Stats: f.Stats(), Tags: StringMap{}, DeletionVector: f.DeletionVector,
	}
	if add.PartitionValues == nil {
		add.PartitionValues = StringMap{}
	}
	for name, text := range f.tags {
		add.Tags[name] = text.String()
	}
	for name, rest := "", form.nullTags; rest != ""; {
		name, rest = cutPart(rest)
		add.Tags[name], add.nulls = "", append(add.nulls, mapEntry{"tags", name})
	}
	if len(add.Tags) == 0 {
		add.Tags = nil
	}
	return add
}

// Stats unpacks [Add.Stats].
func (f *File) Stats() string {
	frame, _ := cutPart(f.form.Value().frames)
	values, _ := cutPart(f.values)
	return packedText{frame, values}.String()
}

// Tag unpacks one of [Add.Tags], and reports whether the file has it. A null counts as none.
func (f *File) Tag(name string) (string, bool) {
	for other, text := range f.tags {
		if other == name {
			return text.String(), true
		}
	}
	return "", false
}

func (f *File) tags(yield func(string, packedText) bool) {
	_, frames := cutPart(f.form.Value().frames)
	_, values := cutPart(f.values)
	for frames != "" {
		var name string
		var text packedText
		name, frames = cutPart(frames)
		text.frame, frames = cutPart(frames)
		text.values, values = cutPart(values)
		if !yield(name, text) {
			return
		}
	}
}

// Memory is about the bytes that the file takes in a snapshot.
func (f *File) Memory() int64 {
	const fixed, vector = 130, 100
	if f.DeletionVector != nil {
		return int64(fixed + len(f.Path) + len(f.values) + vector + len(f.DeletionVector.PathOrInlineDV))
	}
	return int64(fixed + len(f.Path) + len(f.values))
}

// packer packs files one after the other, and lets them share what they can.
type packer struct {
	frames, values, frame, textValues []byte
	names                             []string
	partitions                        map[string]StringMap
	forms                             map[string]unique.Handle[form]
}

func (p *packer) pack(add *Add) *File {
	p.frames, p.values = p.frames[:0], p.values[:0]
	p.addText(add.Stats)
	var nullTags []byte
	for _, name := range p.sortedNames(add.Tags) {
		if add.Tags[name] == "" && slices.Contains(add.nulls, mapEntry{"tags", name}) {
			nullTags = appendPart(nullTags, name)
		} else {
			p.frames = appendPart(p.frames, name)
			p.addText(add.Tags[name])
		}
	}
	return &File{
		Path: add.Path, PartitionValues: p.shared(add.PartitionValues), Size: add.Size, ModificationTime: add.ModificationTime,
		DeletionVector: add.DeletionVector, values: string(p.values), form: p.form(nullTags, add.DataChange),
	}
}

// form spares copying the frames of a file that is like an earlier one.
func (p *packer) form(nullTags []byte, dataChange bool) unique.Handle[form] {
	handle, ok := p.forms[string(p.frames)]
	if ok && handle.Value().nullTags == string(nullTags) && handle.Value().dataChange == dataChange {
		return handle
	}
	if p.forms == nil {
		p.forms = map[string]unique.Handle[form]{}
	}
	handle = unique.Make(form{string(p.frames), string(nullTags), dataChange})
	p.forms[handle.Value().frames] = handle
	return handle
}

func (p *packer) addText(text string) {
	p.frame, p.textValues = packText(p.frame[:0], p.textValues[:0], text)
	p.frames, p.values = appendPart(p.frames, p.frame), appendPart(p.values, p.textValues)
}

func (p *packer) sortedNames(m StringMap) []string {
	p.names = slices.AppendSeq(p.names[:0], maps.Keys(m))
	slices.SortFunc(p.names, strings.Compare)
	return p.names
}

// shared returns one map for all the files of a partition, since even a small map takes over 300 bytes.
func (p *packer) shared(partition StringMap) StringMap {
	if len(partition) == 0 {
		return nil
	}
	var key []byte
	for _, name := range p.sortedNames(partition) {
		key = appendPart(appendPart(key, name), partition[name])
	}
	if known := p.partitions[string(key)]; known != nil {
		return known
	}
	if p.partitions == nil {
		p.partitions = map[string]StringMap{}
	}
	p.partitions[string(key)] = partition
	return partition
}
