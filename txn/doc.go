// Package txn reads and writes a Delta log, and commits to it exactly once.
//
// A commit is one object, created only if its version does not exist. It holds
// the new files together with an [Advance] for each source that they came
// from, so rows and progress become visible in the same step:
//
//  1. The caller writes its data files. A crash leaves files that no reader sees.
//  2. [Log.Commit] checks that each source still stands where the batch began,
//     and that each file to remove is still in the table.
//  3. It creates the next version. A crash leaves all of the commit or none.
//  4. If that fails, it reads the version. Its own ID there means success.
//     Another writer's means a lost race: it catches up and returns to step 2.
//
// Step 2 is the fence. Of two writers that hold the same records, such as a
// paused replica and its successor, only the first passes it.
package txn
