package state

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

const shardSuffix = ".shard"

// Directory is a Store with a file for each shard.
type Directory struct {
	path string
	lock *flock.Flock
}

// OpenDirectory creates the directory if need be, and locks it until Close.
func OpenDirectory(path string) (*Directory, error) {
	lock, err := lockDirectory(path)
	if err != nil {
		return nil, err
	}
	return &Directory{path: path, lock: lock}, nil
}

func lockDirectory(path string) (*flock.Flock, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("state directory: %w", err)
	}
	lock := flock.New(filepath.Join(path, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the state directory: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("state directory %s is in use by another process; replicas share state with --state-namespace", path)
	}
	return lock, nil
}

// locked reports whether the lock that this process holds is still the directory's.
func (d *Directory) locked() bool {
	held, heldErr := d.lock.Stat()
	current, currentErr := os.Stat(d.lock.Path())
	return heldErr == nil && currentErr == nil && os.SameFile(held, current)
}

// keepLocked creates and locks the directory again if its lock file has been
// deleted. It fails if another process has taken the directory since.
func (d *Directory) keepLocked() error {
	if d.locked() {
		return nil
	}
	lock, err := lockDirectory(d.path)
	if err != nil {
		return err
	}
	old := d.lock
	d.lock = lock
	return old.Close()
}

// Close releases the lock.
func (d *Directory) Close() error { return d.lock.Close() }

func (d *Directory) file(name string) string { return filepath.Join(d.path, name+shardSuffix) }

// Names implements Store.
func (d *Directory) Names(context.Context) ([]string, error) {
	if err := d.keepLocked(); err != nil {
		return nil, err
	}
	files, err := os.ReadDir(d.path)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, file := range files {
		if name, ok := strings.CutSuffix(file.Name(), shardSuffix); ok {
			names = append(names, name)
		}
	}
	return names, nil
}

// Load implements Store.
func (d *Directory) Load(ctx context.Context) (map[string][]byte, error) {
	names, err := d.Names(ctx)
	if err != nil {
		return nil, err
	}
	shards := map[string][]byte{}
	for _, name := range names {
		shards[name], err = os.ReadFile(d.file(name))
		if err != nil {
			return nil, err
		}
	}
	return shards, nil
}

// Claim implements Store. The lock has done it already.
func (d *Directory) Claim(context.Context) error { return nil }

// Put implements Store. A crash leaves the old shard or the new one, whole.
func (d *Directory) Put(_ context.Context, name string, data []byte) error {
	if !d.locked() {
		return cmp.Or(d.keepLocked(), errDeleted)
	}
	partial := filepath.Join(d.path, "partial")
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	err = errors.Join(err, file.Sync(), file.Close())
	if err != nil {
		return err
	}
	if err := os.Rename(partial, d.file(name)); err != nil {
		return err
	}
	return d.sync()
}

// Delete implements Store.
func (d *Directory) Delete(_ context.Context, name string) error {
	if err := d.keepLocked(); err != nil {
		return err
	}
	if err := os.Remove(d.file(name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.sync()
}

// SetAside implements Store.
func (d *Directory) SetAside(_ context.Context, name string, _ []byte) (string, error) {
	aside := d.file(name) + ".damaged"
	if err := os.Rename(d.file(name), aside); err != nil {
		return "", err
	}
	return aside, d.sync()
}

func (d *Directory) sync() error {
	dir, err := os.Open(d.path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
