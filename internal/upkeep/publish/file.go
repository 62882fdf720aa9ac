package publish

import (
	"context"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/schema"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/datafile"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/iceberg"
	"github.com/qbeast-ingest/qbeast-ingest/txn"
)

var errUnfit = errors.New("cannot be an Iceberg data file")

// ownFile matches the data files that this program writes.
var ownFile = regexp.MustCompile(`^(staged-)?[0-9a-f-]{36}\.parquet$`)

// needsLook reports whether a file's footer must be read. Ours have the recorded IDs or none, unless column mapping
// gave them only some. Those from before the table was first published may have decimals that are too wide.
func needsLook(s *shape, add *txn.Add, isFresh bool) bool {
	isWide := func(n *schema.Node) bool { return n.Type.IsWide() }
	return !ownFile.MatchString(path.Base(add.Path)) || s.mapping != datafile.ByName || isFresh && slices.ContainsFunc(s.columns.Leaves, isWide)
}

// described is a Delta file in Iceberg's terms.
type described struct {
	iceberg.DataFile
	// hidden is nil if no row is.
	hidden *roaring64.Bitmap
	// irregular is that of its [datafile.Fitness].
	irregular string
}

func (p *Publisher) describe(ctx context.Context, s *shape, uri string, add *txn.Add, looks bool) (d described, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("data file %q: %w", add.Path, err)
		}
	}()
	f := &table.File{File: txn.Pack(add)}
	d.DataFile, err = s.layout.Describe(uri, add)
	if err != nil {
		return d, fault.Permanent(err)
	}
	d.hidden, err = p.Table.DeletedRows(ctx, f)
	if d.hidden != nil && d.hidden.IsEmpty() {
		d.hidden = nil
	}
	if err != nil || !looks && d.Records >= 0 {
		return d, err
	}
	source, err := p.Table.Ranged(ctx, f)
	if err != nil {
		return d, err
	}
	fitness, err := s.mapping.FitForIceberg(source, add.Size, s.layout.Columns)
	if err == nil && fitness.Misread != "" {
		err = fault.Permanent(fmt.Errorf("it %w: %s; %s", errUnfit, fitness.Misread, p.howToRewrite()))
	}
	d.Records, d.irregular = fitness.Rows, fitness.Irregular
	return d, err
}

func (p *Publisher) howToRewrite() string {
	rewrite := fmt.Sprintf("'qbeast-ingest optimize %s --all' rewrites the files", p.Table.Location())
	if !p.Table.Snapshot().Index.IsQbeast() {
		return "after 'qbeast-ingest convert' and another 'qbeast-ingest publish', " + rewrite
	}
	return rewrite
}
