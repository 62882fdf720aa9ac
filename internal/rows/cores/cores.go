// Package cores spreads work on rows that are in memory over the processors.
package cores

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// For returns how many cores are worth waking for that many values.
func For(values int) int {
	const valuesPerCore = 1 << 15
	return min(max(values/valuesPerCore, 1), runtime.GOMAXPROCS(0))
}

// Each calls do with each number below n, on at most that many cores. The calls start in order.
func Each(n, cores int, do func(i int)) {
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1)); i <= n; i = int(taken.Add(1)) {
			do(i - 1)
		}
	}
	var others sync.WaitGroup
	for range min(n, cores) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
}
