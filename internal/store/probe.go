package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
)

// Probe checks that s can be written, and that its Create really refuses to overwrite.
func Probe(ctx context.Context, s Store) error {
	name := "_probe-" + rand.Text()
	if err := s.Create(ctx, name, []byte("first")); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	defer s.Delete(ctx, name) //nolint:errcheck // A writer needs no right to delete, and readers ignore the name.

	second := s.Create(ctx, name, []byte("second"))
	if second != nil && !errors.Is(second, fs.ErrExist) {
		return second
	}
	kept, err := s.Get(ctx, name)
	if err == nil && (second == nil || string(kept) != "first") {
		return fmt.Errorf("%s overwrote an object despite If-None-Match, so commits could be lost; use a store with conditional writes, such as a cloud's own or a current MinIO", s.Location())
	}
	return err
}
