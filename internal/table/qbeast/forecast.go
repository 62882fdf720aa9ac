package qbeast

// FilesFor returns about how many files a batch of so many rows is packed into.
func FilesFor(rows, cubeSize int) (files int) {
	for range tierBounds(rows, cubeSize) {
		lighter := rows / tierRatio
		files, rows = files+partsOf(rows-lighter, cubeSize), lighter
	}
	return files + partsOf(rows, cubeSize)
}
