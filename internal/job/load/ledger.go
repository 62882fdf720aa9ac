package load

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/qbeast-ingest/qbeast-ingest/internal/chance"
	"github.com/qbeast-ingest/qbeast-ingest/internal/job/inputfile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

// ledgerApp has the ID of the ledger's newest page as its version.
const ledgerApp = "qbeast-ingest/load"

// ledger lists the files that a table was loaded from. It is a chain of pages, which are objects beside
// the table and never change. A load writes a page, and then moves ledgerApp to it in the commit of its
// rows. So the log stays small however many files there are, and any version of it knows its own.
type ledger struct {
	store store.Store
	// head is the ID of pages[0], which is the newest, or not positive if there is none.
	head  int64
	pages []page
	// lost is set if a page is missing, and the chain ends before it.
	lost error
}

type page struct {
	// Previous is the ID of the page before, or 0.
	Previous int64 `json:"previous,omitempty"`
	// Files are keyed by a hash of their locations, which may hold a value that is erased from the table later.
	Files map[string]stamp `json:"files"`
}

// stamp is the state in which a file was loaded.
type stamp struct {
	Size     int64 `json:"size,omitempty"`
	Modified int64 `json:"modificationTime,omitempty"`
	// Version is that of a Delta table, which has neither of the others.
	Version int64 `json:"version,omitempty"`
}

func stampOf(o inputfile.Origin) stamp {
	if o.IsTable {
		return stamp{Version: o.Version}
	}
	return stamp{Size: o.Size, Modified: o.Modified.UnixMilli()}
}

func keyOf(o inputfile.Origin) string {
	sum := sha256.Sum256([]byte(o.Location))
	return hex.EncodeToString(sum[:16])
}

func pageName(id int64) string { return fmt.Sprintf("_qbeast_ingest/loaded-%d.json", id) }

func readLedger(ctx context.Context, s store.Store, head int64) (*ledger, error) {
	l := &ledger{store: s, head: head}
	for id, seen := head, map[int64]bool{}; id > 0 && !seen[id]; {
		text, err := s.Get(ctx, pageName(id))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		var p page
		if err != nil || json.Unmarshal(text, &p) != nil {
			l.lost = fmt.Errorf("%s/%s is missing or damaged, so the table cannot tell which files it has; put it back, or name each file to load", s.Location(), pageName(id))
			break
		}
		l.pages, seen[id], id = append(l.pages, p), true, p.Previous
	}
	return l, nil
}

// find returns the state in which a file was last loaded.
func (l *ledger) find(o inputfile.Origin) (_ stamp, found bool) {
	key := keyOf(o)
	for _, p := range l.pages {
		if loaded, ok := p.Files[key]; ok {
			return loaded, true
		}
	}
	return stamp{}, false
}

// agrees reports whether two ledgers say the same of a file.
func (l *ledger) agrees(other *ledger, o inputfile.Origin) bool {
	ours, weHave := l.find(o)
	theirs, theyHave := other.find(o)
	return ours == theirs && weHave == theyHave
}

// add writes a page with the files, and returns its ID. It takes in the pages
// that are not much larger, so the chain grows only with the logarithm of the files.
func (l *ledger) add(ctx context.Context, files []inputfile.Origin) (int64, error) {
	next := page{Previous: max(l.head, 0), Files: map[string]stamp{}}
	for _, o := range files {
		next.Files[keyOf(o)] = stampOf(o)
	}
	for _, p := range l.pages {
		if len(p.Files) > 2*len(next.Files) {
			break
		}
		joined := map[string]stamp{}
		maps.Copy(joined, p.Files)
		maps.Copy(joined, next.Files)
		next = page{p.Previous, joined}
	}
	text, err := json.Marshal(next)
	if err != nil {
		return 0, err
	}
	id := chance.ID()
	return id, l.store.Put(ctx, pageName(id), text)
}

// ledgerEntry is what one load adds to the ledger.
type ledgerEntry struct {
	store store.Store
	files []inputfile.Origin
	// before is the ledger that the files were chosen by. It is nil if the load replaces all rows, and so all of the ledger.
	before *ledger
	// written moves the ledger to the page that was written last.
	written txn.Advance
}

func newLedgerEntry(s store.Store, files []inputfile.Origin, before *ledger) *ledgerEntry {
	isPipe := func(o inputfile.Origin) bool { return o.Location == "" }
	return &ledgerEntry{store: s, files: slices.DeleteFunc(files, isPipe), before: before}
}

// Advances fails with [table.ErrNotYet] until a page is written on top of the ledger as it stands.
func (e *ledgerEntry) Advances(stored txn.AppVersions) ([]txn.Advance, error) {
	switch head := stored.Of(ledgerApp); {
	case len(e.files) == 0 && (e.before != nil || head == txn.None):
		return nil, nil
	case e.written.To == 0 || e.written.From != head:
		return nil, table.ErrNotYet
	default:
		return []txn.Advance{e.written}, nil
	}
}

// write adds that page if it is needed. It fails with errOvertaken if another load has taken a file that was to be new.
func (e *ledgerEntry) write(ctx context.Context, stored txn.AppVersions) error {
	if _, err := e.Advances(stored); !errors.Is(err, table.ErrNotYet) {
		return err
	}
	head := stored.Of(ledgerApp)
	base := head
	if e.before == nil {
		base = txn.None
	}
	l, err := readLedger(ctx, e.store, base)
	if err != nil {
		return err
	}
	for _, o := range e.files {
		if e.before != nil && !o.IsNamed && !l.agrees(e.before, o) {
			return errOvertaken
		}
	}
	id, err := l.add(ctx, e.files)
	if err != nil {
		return err
	}
	e.written = txn.Advance{AppID: ledgerApp, From: head, To: id}
	return nil
}
