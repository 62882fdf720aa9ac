package health

// State is how a pipeline stands on one replica, in the word that is shown. It is in the first of these that applies.
type State string

const (
	// Paused is held by its settings. It asks nothing of Kafka or the store, so none of its figures is known.
	Paused State = "paused"
	// Stopped has met a fault that trying again cannot mend, and waits for its settings or its table to change.
	Stopped State = "stopped"
	// Stuck has a [Problem] that somebody should look at. It keeps trying.
	Stuck State = "stuck"
	// Waiting has a problem that may pass by itself.
	Waiting State = "waiting"
	// Starting has not yet checked its settings against the table and the brokers.
	Starting State = "starting"
	// StandingBy is well, and the group has given it no partition.
	StandingBy State = "standing by"
	// Running is consuming.
	Running State = "running"
)
