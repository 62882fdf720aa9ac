package inputfile

import (
	"runtime"
	"sync"
)

// readerBytes is about what the reading of one file takes, beside what it has read ahead.
const readerBytes = 16 << 20

// inOrder reads several files at once, in about so much memory, and consumes their parts in the files' order.
// A part holds about batchBytes at most. If consume fails, emit gives errStopped.
func inOrder[Part any](files []file, memory int64, read func(f file, emit func(Part) error) error, consume func(f file, p Part) error) error {
	readers := min(max(int(memory/2/readerBytes), 1), 2*runtime.GOMAXPROCS(0), max(len(files), 1))
	ahead := min(int(memory/2/batchBytes)/readers, 16)
	parts, errs, stop := make([]chan Part, len(files)), make([]error, len(files)), make(chan struct{})
	var running sync.WaitGroup
	defer running.Wait()
	defer close(stop)

	started := 0
	for i, f := range files {
		for ; started < min(i+readers, len(files)); started++ {
			index, out := started, make(chan Part, ahead)
			parts[index] = out
			running.Go(func() {
				defer close(out)
				errs[index] = read(files[index], func(p Part) error {
					select {
					case out <- p:
						return nil
					case <-stop:
						return errStopped
					}
				})
			})
		}
		for p := range parts[i] {
			if err := consume(f, p); err != nil {
				return f.named(err)
			}
		}
		if errs[i] != nil {
			return f.named(errs[i])
		}
		parts[i] = nil
	}
	return nil
}
