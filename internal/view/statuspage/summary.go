package statuspage

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault/health"
)

// namedPipelines is how many of those that share a problem are named beside it.
const namedPipelines = 5

// gravity has the states in the order in which they need a reader.
var gravity = []health.State{health.Stopped, health.Stuck, health.Waiting, health.Starting, health.Paused, health.StandingBy, health.Running}

// page is the status page at one moment.
type page struct {
	View View
	At   time.Time
	// FailedReload comes without its reason, which may quote the config to a reader who has not signed in.
	FailedReload time.Time
	// Ranked has all the pipelines, the unhealthy first.
	Ranked []Pipeline
	// Sections stay in the order of the settings, so that none moves away from under its reader.
	Sections []section
	// Missing are the names in the address that no pipeline has.
	Missing []string
}

// section is a pipeline in full.
type section struct {
	Pipeline
	View View
}

func newPage(pipelines []Pipeline, failedReload time.Time, view View) page {
	p, missing := page{View: view, At: time.Now(), FailedReload: failedReload, Ranked: slices.Clone(pipelines)}, maps.Clone(view.chosen)
	slices.SortStableFunc(p.Ranked, func(a, b Pipeline) int {
		return cmp.Or(min(len(b.Problems), 1)-min(len(a.Problems), 1), slices.Index(gravity, a.State)-slices.Index(gravity, b.State))
	})
	for _, pipeline := range pipelines {
		delete(missing, pipeline.Name)
		if view.Shows(pipeline.Name) {
			p.Sections = append(p.Sections, section{pipeline, view})
		}
	}
	p.Missing = slices.Sorted(maps.Keys(missing))
	return p
}

// Tally counts the pipelines in each state.
func (p page) Tally() string {
	counts := map[health.State]int{}
	for _, pipeline := range p.Ranked {
		counts[pipeline.State]++
	}
	var parts []string
	for _, state := range gravity {
		if counts[state] > 0 {
			parts = append(parts, fmt.Sprint(counts[state], " ", state))
		}
	}
	return strings.Join(parts, ", ")
}

// trouble is a cause with the pipelines that it holds up. Text is that of the first.
type trouble struct {
	Problem
	Named  []string
	Others int
	// Varies is set if another has a different text, such as with its own topic.
	Varies bool
}

// Troubles names each cause once, so that one which all pipelines share hides no other.
func (p page) Troubles() (all []*trouble) {
	byCause := map[string]*trouble{}
	for _, pipeline := range p.Ranked {
		for i, problem := range pipeline.Problems {
			switch t := byCause[problem.Cause]; {
			case t == nil:
				t = &trouble{Problem: problem, Named: []string{pipeline.Name}}
				all, byCause[problem.Cause] = append(all, t), t
			case !slices.ContainsFunc(pipeline.Problems[:i], func(earlier Problem) bool { return earlier.Cause == problem.Cause }):
				t.add(pipeline.Name, problem.Text)
			}
		}
	}
	return all
}

func (t *trouble) add(pipeline, text string) {
	t.Varies = t.Varies || text != t.Text
	if len(t.Named) < namedPipelines {
		t.Named = append(t.Named, pipeline)
	} else {
		t.Others++
	}
}
