package indexer

// FilesFor returns about how many files a batch of so many rows is packed into.
func FilesFor(rows, cubeSize int) (files int) {
	filesOf := func(tier int) int { return max((tier+cubeSize/2)/cubeSize, 1) }
	for range tierBounds(rows, cubeSize) {
		lighter := rows / tierRatio
		files, rows = files+filesOf(rows-lighter), lighter
	}
	return files + filesOf(rows)
}
