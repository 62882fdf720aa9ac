package table

// listMemory is about the bytes that a file takes in a table's lists, with the room that the collector needs for them.
func (f *File) listMemory() int64 {
	const ownPart = 80
	return (f.Memory() + ownPart) * 7 / 5
}

// BatchMemory returns what is left of a batch's share of memory beside the list of files. Three
// batches may be held at once, so each gives up a third of what the list takes, but keeps a quarter of its share.
func (s *Snapshot) BatchMemory(share int64) int64 {
	const step = 1 << 20 // Small tables make no difference.
	return max(share-s.listMemory/3/step*step, share/4)
}
