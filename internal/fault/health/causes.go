package health

// The causes. docs/runbook.md has more on each.
var (
	Kafka       = Cause{"kafka", "cannot consume from Kafka", "check the brokers, the way to them, and this client's rights", false}
	Transaction = Cause{"open_transaction", "records wait behind an open transaction", "have its producer commit or abort it; kafka-transactions.sh finds one that hangs", false}
	Registry    = Cause{"schema_registry", "cannot read the schema registry", "check the registry, and the schema_registry settings", false}
	Schema      = Cause{"schema", "there is no schema yet", "send a record that has a value", false}
	Hook        = Cause{"hook", "a hook failed", "mend the hook, or take it out of the settings", false}
	Store       = Cause{"store", "the store failed", "check the store, its free space, and this program's rights to it", false}
	Indexing    = Cause{"indexing", "staged files are not being indexed", "'qbeast-ingest verify' names any damaged file", true}
	Merging     = Cause{"merging", "small files are not being merged", "'qbeast-ingest verify' names any damaged file", true}
	Retention   = Cause{"retention", "expired rows are not being deleted", "check the retention settings, and run 'qbeast-ingest verify'", true}
	Vacuum      = Cause{"vacuum", "old files are not being deleted", "grant the right to delete, or set vacuum to never", true}
	Refresh     = Cause{"table", "the table or its dead letters cannot be brought up to date", "'qbeast-ingest verify' says what is wrong with them", true}
	Publishing  = Cause{"iceberg", "the Iceberg table is not being brought up to date", "check the catalog; 'qbeast-ingest publish' tries once, and says what is wrong", true}
	Tables      = Cause{"tables", "some topics are not being consumed", "raise limits.tables, or memory_limit to 16 MiB a topic or more", false}
	// Progress catches whatever the others miss.
	Progress = Cause{"progress", "records are waiting, and none is being committed", "the log says what this replica last tried", false}
)

// Causes lists them all, so that each has its metrics from the start.
var Causes = []Cause{Kafka, Transaction, Registry, Schema, Hook, Store, Indexing, Merging, Retention, Vacuum, Refresh, Publishing, Tables, Progress}
