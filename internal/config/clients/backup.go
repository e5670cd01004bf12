package clients

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"waybill/internal/config"
)

const recordName = "record.json"

// A record lies beside the backup of a client's file, and says what an install did.
type record struct {
	Path    string     `json:"path"`
	Entries [][]string `json:"entries"`
	// Written is the hash of what the install put in the file's place.
	Written string `json:"written"`
}

func hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// backups is in the data folder because the files hold secrets, which must not be
// left in a project to be committed.
func backups(m Machine, client *Client) string { return filepath.Join(m.Data, "backups", client.Name) }

func backUp(m Machine, client *Client, f *file) (string, error) {
	folder := filepath.Join(backups(m, client), time.Now().UTC().Format("2006-01-02T150405.000000")+"-"+hash([]byte(f.path))[:6])
	path := filepath.Join(folder, filepath.Base(f.path))
	data, err := json.Marshal(record{f.path, f.routed, hash(f.data)})
	if err != nil {
		return "", err
	}
	if err := config.ReplaceFile(path, nil, f.old); err != nil {
		return "", err
	}
	return path, config.ReplaceFile(filepath.Join(folder, recordName), nil, data)
}

// Uninstall plans to undo every install for a client, newest first. Waybill's config
// keeps its servers, and the backups stay.
func Uninstall(m Machine, client *Client) (*Plan, error) {
	folders, err := os.ReadDir(backups(m, client))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	p := &Plan{machine: m}
	for _, folder := range slices.Backward(folders) {
		path := filepath.Join(backups(m, client), folder.Name())
		if err := p.undo(path); err != nil {
			return nil, fmt.Errorf("restore from %s: %w", path, err)
		}
	}
	return p, nil
}

// undo puts back the backup in folder: all of it if the file is as the install left
// it, and else each entry that still runs through Waybill.
func (p *Plan) undo(folder string) error {
	data, err := os.ReadFile(filepath.Join(folder, recordName))
	if err != nil {
		return nil //nolint:nilerr // With no record, the install never reached the file.
	}
	var r record
	if err := json.Unmarshal(data, &r); err != nil {
		return err
	}
	backup, err := readFile(filepath.Join(folder, filepath.Base(r.Path)))
	if err != nil || backup.old == nil {
		return errors.Join(err, errors.New("the backup is missing or damaged"))
	}
	f := p.open(r.Path)
	if f == nil {
		return nil
	}
	untouched := hash(f.data) == r.Written
	for _, path := range r.Entries {
		now, original := entry{Node: f.Root().Get(path...)}, entry{Node: backup.Root().Get(path...)}
		if !untouched && !now.isRouted(p.machine.Program) {
			continue
		}
		p.Steps = append(p.Steps, Step{File: f.path, Server: now.Name(), From: now.target(), To: original.target()})
		if !untouched {
			err = errors.Join(err, f.set(path, now.restored(original)))
		}
	}
	if untouched {
		return f.reset(backup.old)
	}
	return err
}
