package inputfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/qbeast-ingest/qbeast-ingest/internal/fault"
	"github.com/qbeast-ingest/qbeast-ingest/internal/store"
)

// Origin tells a file from others, and from its later states.
type Origin struct {
	// Path is as the user would write it.
	Path string
	// Location is the absolute path or URL. It is empty for a pipe.
	Location string
	Size     int64
	Modified time.Time
	// IsNamed is set if the user named this very file, and not a folder or a pattern.
	IsNamed bool
	// IsTable is set for a Delta table, whose Location also has its ID, and whose state is its Version.
	IsTable bool
	Version int64
}

// find adds the files of one source: "-", or a file, a folder, a pattern or a Delta table, local or in a store.
func (fs *Files) find(ctx context.Context, source string) error {
	if source == "-" {
		return fs.spool(ctx, "standard input", fs.options.Stdin)
	}
	at, source, err := fs.placeOf(ctx, source)
	if err != nil {
		return err
	}
	before := len(fs.files)
	switch info, err := at.stat(source); {
	case errors.Is(err, os.ErrNotExist) && strings.ContainsAny(source, wildcards):
		folder, _ := path.Split(source[:strings.IndexAny(source, wildcards)])
		err = fs.match(at, folder, strings.Split(strings.TrimRight(source[len(folder):], "/"), "/"))
		if err == nil && len(fs.files) == before {
			return fault.Usagef("no file matches %q", source)
		}
		return err
	case err != nil:
		return err
	case info.IsDir():
		folder := strings.TrimSuffix(source, "/") + "/"
		if entries, err := at.list(folder); err != nil {
			return err
		} else if isDeltaTable(entries) {
			return fs.addTable(ctx, at, source)
		}
		err = fs.walk(at, folder)
		if err == nil && len(fs.files) == before {
			return fault.Usagef("the folder %q has no files, apart from any whose names start with . or _", source)
		}
		return err
	case !info.Mode().IsRegular():
		pipe, err := os.Open(source)
		if err != nil {
			return err
		}
		defer pipe.Close()
		return fs.spool(ctx, source, pipe)
	case info.Name() == "_SUCCESS": // A shell has expanded a pattern.
		return nil
	default:
		fs.add(at, source, info, true)
		return nil
	}
}

const wildcards = "*?["

func (fs *Files) placeOf(ctx context.Context, source string) (_ place, path string, _ error) {
	scheme, rest, isURL := strings.Cut(source, "://")
	if !isURL {
		return disk{}, source, nil
	} else if scheme == "file" {
		return disk{}, rest, nil
	}
	if err := store.CheckNoKeys(source); err != nil {
		return nil, "", fault.Usage(err)
	}
	authority, _, _ := strings.Cut(rest, "/")
	root := scheme + "://" + authority
	s, err := fs.options.OpenStore(root)
	return bucket{ctx, s, root}, source, err
}

func (fs *Files) add(at place, path string, info os.FileInfo, isNamed bool) {
	fs.files = append(fs.files, file{Origin: Origin{Path: path, Location: at.locate(path), Size: info.Size(), Modified: info.ModTime(), IsNamed: isNamed}, content: at.open(path)})
}

// isHidden follows Spark and Hadoop, which keep markers, checksums and unfinished files under such names.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") && !strings.Contains(name, "=") ||
		strings.HasSuffix(name, "._COPYING_") || strings.HasSuffix(name, "_$folder$")
}

// walk adds all the files under a folder, which ends with a slash.
func (fs *Files) walk(at place, folder string) error {
	entries, err := fs.list(at, folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !isHidden(entry.Name()) {
			if err := fs.take(at, folder, entry); err != nil {
				return err
			}
		}
	}
	return nil
}

// list refuses the folder of a Delta table, whose files also hold the rows that it has deleted or rewritten.
func (fs *Files) list(at place, folder string) ([]os.FileInfo, error) {
	if at.locate(folder) == fs.options.Table {
		return nil, nil
	}
	entries, err := at.list(folder)
	if isDeltaTable(entries) {
		return nil, fault.Usagef("%q is a Delta table, so its files cannot be read one by one; give it as a source of its own", at.locate(folder))
	}
	return entries, err
}

func isDeltaTable(entries []os.FileInfo) bool {
	return slices.ContainsFunc(entries, func(entry os.FileInfo) bool { return entry.Name() == "_delta_log" })
}

func (fs *Files) take(at place, folder string, entry os.FileInfo) error {
	if entry.IsDir() {
		return fs.walk(at, folder+entry.Name()+"/")
	}
	if entry.Mode().IsRegular() {
		fs.add(at, folder+entry.Name(), entry, false)
	}
	return nil
}

// match takes what lies under a folder and matches the parts of a pattern. "**" stands for any number of folders.
func (fs *Files) match(at place, folder string, parts []string) error {
	if len(parts) == 0 {
		return fs.walk(at, folder)
	}
	pattern, rest := parts[0], parts[1:]
	if pattern == "**" {
		if err := fs.match(at, folder, rest); err != nil || len(rest) == 0 {
			return err
		}
		pattern, rest = "*", parts
	}
	entries, err := fs.list(at, folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		matches, err := path.Match(pattern, entry.Name())
		switch {
		case err != nil:
			return fault.Usagef("the pattern %q is malformed; put a backslash before a [ that is part of a name", pattern)
		case !matches || isHidden(entry.Name()) && !isHidden(pattern):
		case len(rest) == 0:
			err = fs.take(at, folder, entry)
		case entry.IsDir():
			err = fs.match(at, folder+entry.Name()+"/", rest)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// dropRepeats keeps a file as often as it is named, or else once.
func (fs *Files) dropRepeats() {
	seen := map[string]bool{}
	for _, f := range fs.files {
		seen[f.Location] = seen[f.Location] || f.IsNamed
	}
	fs.files = slices.DeleteFunc(fs.files, func(f file) bool {
		isRepeat := seen[f.Location] && !f.IsNamed
		seen[f.Location] = true
		return isRepeat
	})
}

// spool keeps a pipe's bytes in a temporary file, since they are read more than once.
func (fs *Files) spool(ctx context.Context, name string, pipe io.Reader) error {
	if _, err := formatName(name, fs.options); err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	kept, err := os.CreateTemp("", "qbeast-ingest-input-")
	if err != nil {
		return err
	}
	fs.spools = append(fs.spools, kept)
	if err := os.Remove(kept.Name()); err != nil { // It lasts while it is open, so a crash leaves nothing.
		return err
	}
	var size int64
	copied := make(chan error, 1)
	go func() { // Nothing can interrupt the read of a terminal.
		var err error
		size, err = io.Copy(kept, pipe)
		copied <- err
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err = <-copied:
	}
	if err != nil {
		return fmt.Errorf("copying %s to a temporary file, which TMPDIR can move: %w", name, err)
	}
	fs.files = append(fs.files, file{Origin: Origin{Path: name, Size: size, IsNamed: true}, content: kept})
	return nil
}
