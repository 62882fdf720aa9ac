package verify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/qbeast-ingest/qbeast-ingest/internal/rows/column"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table"
	"github.com/qbeast-ingest/qbeast-ingest/internal/table/qbeast"
)

// subject is one version of a table.
type subject struct {
	table *table.Table
	state *table.Snapshot
	cuts  map[int64]qbeast.Cuts
}

func newSubject(t *table.Table, files []*table.File) *subject {
	s := &subject{t, t.Snapshot(), map[int64]qbeast.Cuts{}}
	for _, f := range files {
		if s.cuts[f.Revision] == nil {
			s.cuts[f.Revision] = qbeast.Cuts{}
		}
		s.cuts[f.Revision].Add(f.Blocks())
	}
	return s
}

// judge sees all of a file's rows, in the table's schema, and then says what is wrong.
type judge interface {
	Add(*column.Batch)
	Faults() []string
}

// check returns a file's problems.
func (s *subject) check(ctx context.Context, f *table.File) (problems []string, _ error) {
	judges := []judge{newStatsJudge(s.state.Schema, f)}
	if index, err := s.indexJudge(f); err != nil {
		problems = append(problems, err.Error())
	} else if index != nil {
		judges = append(judges, index)
	}

	if cause := s.readAll(ctx, f, judges); cause != nil {
		// A store that does not give the log either has said nothing about this file.
		if _, err := s.table.Refresh(ctx); err != nil || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
		if errors.Is(cause, fs.ErrNotExist) && f.DeletionVector == nil {
			return append(problems, "it is missing"), nil
		}
		return append(problems, strings.TrimPrefix(cause.Error(), fmt.Sprintf("data file %q: ", f.Path))), nil
	}
	for _, j := range judges {
		problems = append(problems, j.Faults()...)
	}
	return problems, nil
}

// indexJudge returns nil for a staged file.
func (s *subject) indexJudge(f *table.File) (*qbeast.Checker, error) {
	if _, err := qbeast.ParseTags(f.Tag); err != nil {
		return nil, fmt.Errorf("its tags are damaged: %w", err)
	}
	if f.Revision == qbeast.Staging {
		return nil, nil
	}
	revision, cuts := s.state.Index.Revisions[f.Revision], s.cuts[f.Revision]
	if revision == nil {
		return nil, fmt.Errorf("its revision, %d, is not declared, so samples would miss its rows", f.Revision)
	}
	if f.ClaimsSoundAlone() {
		cuts = qbeast.Cuts{}
		cuts.Add(f.Blocks())
	}
	return qbeast.Check(revision, s.state.Schema, f.Blocks(), cuts)
}

// readAll shows the first judge, that of the statistics, only the rows that are in the table. Blocks count deleted rows too.
func (s *subject) readAll(ctx context.Context, f *table.File, judges []judge) error {
	if f.DeletionVector == nil || len(judges) == 1 {
		return s.read(ctx, f, judges)
	}
	return cmp.Or(s.read(ctx, f, judges[:1]), s.read(ctx, f.WithDeleted(), judges[1:]))
}

func (s *subject) read(ctx context.Context, f *table.File, judges []judge) error {
	if err := cmp.Or(ctx.Err(), s.table.CheckSize(ctx, f)); err != nil {
		return err
	}
	batch := column.NewBatch(s.state.Schema)
	// Given a count of rows, Read would refuse a wrong one before the judges could say whose it is.
	for part, err := range s.table.Read(ctx, &table.File{File: f.File}, s.state.Schema) {
		if batch.Truncate(0); err == nil {
			err = cmp.Or(ctx.Err(), batch.Append(part))
		}
		if err != nil {
			return err
		}
		for _, j := range judges {
			j.Add(batch)
		}
	}
	return nil
}
